package launch

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// maxLogins is below the 10 at which sshd, perhaps that of a jump host that all share, starts to drop them.
const maxLogins = 8

// hosts are the places where a job's ranks run.
type hosts struct {
	self         machine
	local        []int      // the ranks of this machine
	localAddress netip.Addr // where other hosts reach this one, if known
	remote       []*remoteHost

	events chan hostEvent
	over   chan struct{} // closed once events is no longer read
}

// A hostEvent is what has happened on a remote host.
type hostEvent struct {
	host *remoteHost
	message
	end error // why the connection ended; this is the last event
}

// sortHosts separates the ranks of this machine from those that need ssh.
func sortHosts(ctx context.Context, ranks int, shares []hostlist.Share) (*hosts, error) {
	hs := &hosts{events: make(chan hostEvent), over: make(chan struct{})}
	if len(shares) == 0 {
		for rank := range ranks {
			hs.local = append(hs.local, rank)
		}
		return hs, nil
	}
	hs.self = thisMachine()
	for _, share := range shares {
		switch {
		case hs.self.is(ctx, share.Host):
			hs.local = append(hs.local, share.Ranks...)
		case runtime.GOOS == "windows":
			return nil, fmt.Errorf("cannot start ranks on host %s from Windows; run tutti on a host of the same kind", share.Name)
		default:
			hs.remote = append(hs.remote, &remoteHost{Share: share, notify: hs.notify})
		}
	}
	slices.Sort(hs.local)
	return hs, nil
}

func (hs *hosts) notify(event hostEvent) {
	select {
	case hs.events <- event:
	case <-hs.over:
	}
}

// connect makes every remote host ready to start its ranks, and gives up on all when one fails.
func (hs *hosts) connect(ctx context.Context, p jobSpec, prog program) error {
	if len(hs.remote) == 0 {
		return nil
	}
	files, err := openUpload(prog, p.Env, hs.self)
	if err != nil {
		return err
	}
	defer files.close()
	logins := make(chan struct{}, maxLogins)
	group, ctx := errgroup.WithContext(ctx)
	for _, h := range hs.remote {
		logins <- struct{}{}
		loggedIn := sync.OnceFunc(func() { <-logins })
		group.Go(func() error {
			defer loggedIn()
			return h.connect(ctx, p, files, loggedIn)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	hs.printWarnings()
	hs.chooseAddresses()
	return nil
}

// printWarnings prints each once, with the hosts that have it.
func (hs *hosts) printWarnings() {
	const mostNamed = 8
	hostsOf := map[control.RawString][]string{}
	for _, h := range hs.remote {
		for _, warning := range h.Warnings {
			hostsOf[warning] = append(hostsOf[warning], h.Name)
		}
	}
	for _, warning := range slices.Sorted(maps.Keys(hostsOf)) {
		names := hostsOf[warning]
		where := strings.Join(names[:min(len(names), mostNamed)], ", ")
		if len(names) > mostNamed {
			where += fmt.Sprintf(" and %d more", len(names)-mostNamed)
		}
		fmt.Fprintf(os.Stderr, "tutti: on %s: %s\n", where, warning)
	}
}

// chooseAddresses settles where each host is reached, starting from its own guess.
func (hs *hosts) chooseAddresses() {
	local := &hostInfo{Machine: hs.self.Identity, Interfaces: netaddr.OwnInterfaces()}
	var all []*hostInfo
	var guesses []netip.Addr
	for _, h := range hs.remote {
		all, guesses = append(all, &h.hostInfo), append(guesses, h.Address)
	}
	if len(hs.local) > 0 {
		all = append(all, local)
	}
	for _, r := range all {
		if r.Machine == local.Machine {
			r.Address = hs.self.addressTowards(guesses)
		}
	}
	agreeOnAddresses(all)
	hs.localAddress = local.Address
}

func (hs *hosts) sshPIDs() []int {
	var pids []int
	for _, h := range hs.remote {
		pids = append(pids, h.ssh.cmd.Process.Pid)
	}
	return pids
}

// finish has the remote hosts kill what is left of the job, and send the last of its output.
func (hs *hosts) finish() {
	close(hs.over)
	for _, h := range hs.remote {
		h.conn.send(message{Finish: true})
	}
}

// lostOutput returns an error if a host was lost after its ranks had ended, but before all their output had come.
func (hs *hosts) lostOutput() error {
	for _, h := range hs.remote {
		if h.outputCut.Load() && !h.reported {
			return hostFailure(h.Name, "the last output of "+ranklist.Format(h.Ranks), h.conn.end(errConnEnded))
		}
	}
	return nil
}

// disconnect ends every connection, and gives the hosts a while to clean up.
func (hs *hosts) disconnect() {
	var all sync.WaitGroup
	for _, h := range hs.remote {
		if h.ssh != nil {
			all.Go(h.ssh.disconnect)
		}
	}
	all.Wait()
}
