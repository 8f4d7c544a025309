package job

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// regroup finds the other survivors through the rank's standby, and joins the job that they agree on.
func (r *Rank) regroup(ctx context.Context, lost []int, patience time.Duration) (next *Generation, gone []int, err error) {
	request := recovery.Request{Lost: lost, Stall: r.opts.Stall, Patience: patience, Minority: r.opts.Minority}
	outcome, err := r.standby.Recover(ctx, request, func(ctx context.Context, id control.ID, number, size int) (err error) {
		next, err = r.Join(ctx, id, number, size)
		return err
	})
	if err != nil {
		r.withdraw()
		return nil, nil, err
	}
	r.Host(outcome.Service)
	return next, outcome.Gone, nil
}

func (r *Rank) withdraw() {
	if r.standby != nil {
		r.standby.Close()
	}
}

// standbyBinding returns where a rank can listen for a recovery. It reports false if other hosts might not get through,
// since survivors that could not reach each other would form separate jobs.
func standbyBinding(links netaddr.Binding, relays bool, size int) (netaddr.Binding, bool) {
	if links.Host.IsLoopback() && !links.Advertised.Mapped {
		return netaddr.Binding{Host: links.Host}, true
	}
	// All ranks may be on this host, each with a port for links and one for its standby, beside the old and the new service.
	return links, !relays && links.Ports.Hold(2*size+2)
}

// checkStandbys says why the job cannot recover, unless every rank has a standby.
func (t rankTable) checkStandbys() error {
	if rank := slices.Index(t.standbys(), ""); rank >= 0 {
		return call.Invalid("rank %d has no port on which survivors could find it; "+
			"do without the mux transport, and if ports are fixed, give every rank a range of two for each rank of the job, and two more", rank)
	}
	return nil
}

func (t rankTable) standbys() []string {
	addrs := make([]string, len(t))
	for rank, info := range t {
		addrs[rank] = info.Standby
	}
	return addrs
}

// standbyHosts gives equal numbers to ranks that reach each other's standbys with no network between them.
func (t rankTable) standbyHosts() []int {
	return firstAlike(t, func(info rankInfo) string {
		addr, _, _ := net.SplitHostPort(info.Standby) // without a standby the job cannot recover anyway
		return fmt.Sprint(info.host(), info.Advertised.Hosts, addr)
	})
}
