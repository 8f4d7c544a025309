package discover

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/secure"
)

// Derived ports lie below those that systems hand out to connections, and below the usual ones of torchrun and Kubernetes.
const (
	firstDerivedPort = 20000
	derivedPorts     = 9000
	derivedTries     = 4
)

// atAddress is the method for ranks that know a secret and rank 0's host. Rank 0 listens on the first of the ports that is free.
type atAddress struct {
	host      string
	ports     []string
	ids       []control.ID // one for each port
	open      bool         // other hosts have ranks too, even if rank 0's host is given as loopback
	slurmNode bool         // host is Slurm's name for a node, and has yet to be looked up
}

func newFixedPort(addr, secret, name string, open bool) (*atAddress, error) {
	id, err := control.SharedID(addr, secret, secure.BetweenHosts)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addr) // SharedID has checked it
	return &atAddress{host: host, ports: []string{port}, ids: []control.ID{id.Named(name)}, open: open}, nil
}

// newDerivedPorts derives ports from the job's name, for launchers that give none. Different names seldom give the same ports.
func newDerivedPorts(host, secret, name string, open bool) (*atAddress, error) {
	sum := sha256.Sum256([]byte(name))
	port := func(try int) string {
		return strconv.Itoa(firstDerivedPort + int(binary.BigEndian.Uint32(sum[4*try:])%derivedPorts))
	}
	v, err := newFixedPort(net.JoinHostPort(host, port(0)), secret, name, open)
	for try := 1; try < derivedTries && err == nil; try++ {
		var id control.ID
		id, err = v.ids[0].Via(net.JoinHostPort(host, port(try)))
		v.ports, v.ids = append(v.ports, port(try)), append(v.ids, id)
	}
	return v, err
}

func (v *atAddress) prepare(_ context.Context, r *job.Rank) (service *control.Service, err error) {
	for i, port := range v.ports {
		if service, err = control.Listen(net.JoinHostPort(v.listenHost(), port), control.ServiceConfig{Log: r.Log()}); err == nil {
			v.ports, v.ids = v.ports[i:i+1], v.ids[i:i+1]
			return service, service.Serve(v.ids[0])
		}
	}
	return nil, call.Invalid("rank 0 cannot listen on %s: %v; %s chooses the address", v.address(), err, jobenv.Addr)
}

// listenHost turns a host name into all interfaces, since other ranks may resolve it to any of them.
func (v *atAddress) listenHost() string {
	if _, err := netip.ParseAddr(v.host); isLoopback(v.host) && !v.open || !isLoopback(v.host) && err == nil {
		return v.host
	}
	return ""
}

func (v *atAddress) address() string { return net.JoinHostPort(v.host, strings.Join(v.ports, ",")) }

func (v *atAddress) find(ctx context.Context) ([]control.ID, error) {
	if v.slurmNode {
		v.slurmNode = false // Slurm's controller is asked once at most, since all ranks may be asking
		host := nodeAddr(ctx, v.host)
		for i, port := range v.ports {
			if id, err := v.ids[i].Via(net.JoinHostPort(host, port)); err == nil {
				v.ids[i] = id
			}
		}
	}
	return v.ids, nil
}

func (*atAddress) cleanUp() {}

func (v *atAddress) describe() (awaited, advice string) {
	return "rank 0 at " + v.address(), fmt.Sprintf(
		"check that it has started on that host and that the port is open, and give every rank the same %s and %s, if any", jobenv.Addr, jobenv.Job)
}
