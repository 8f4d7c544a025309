package launch

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// maxLogins is below the 10 at which sshd, perhaps that of a jump host that all share, starts to drop them.
const maxLogins = 8

// hosts are the places where a job's ranks run.
type hosts struct {
	self         machine
	localRanks   []int
	localAddress netip.Addr // where other hosts reach this one, if known
	remote       []*remoteHost

	news chan hostNews
	over chan struct{} // closed when nobody wants news any more
}

// hostNews is what has happened on a remote host.
type hostNews struct {
	host    *remoteHost
	changes []change
	end     error // why nothing more will be heard
}

// sortHosts tells the ranks of this machine from those that need ssh.
func sortHosts(ctx context.Context, job Job) (*hosts, error) {
	hs := &hosts{news: make(chan hostNews), over: make(chan struct{})}
	if len(job.Hosts) == 0 {
		for rank := range job.Ranks {
			hs.localRanks = append(hs.localRanks, rank)
		}
		return hs, nil
	}
	hs.self = thisMachine()
	for _, share := range job.Hosts {
		switch {
		case hs.self.is(ctx, share.Host):
			hs.localRanks = append(hs.localRanks, share.Ranks...)
		case runtime.GOOS == "windows":
			return nil, fmt.Errorf("cannot start ranks on host %s from Windows; run tutti on a host of the same kind", share.Name)
		default:
			hs.remote = append(hs.remote, &remoteHost{Share: share, tell: hs.tell})
		}
	}
	slices.Sort(hs.localRanks)
	return hs, nil
}

func (hs *hosts) tell(news hostNews) {
	select {
	case hs.news <- news:
	case <-hs.over:
	}
}

// connect makes every remote host ready to start its ranks, and gives up on all when one fails.
func (hs *hosts) connect(ctx context.Context, p plan, prog program) error {
	if len(hs.remote) == 0 {
		return nil
	}
	parcel, err := openParcel(prog, p.Passed, hs.self)
	if err != nil {
		return err
	}
	defer parcel.close()
	logins := make(chan struct{}, maxLogins)
	group, ctx := errgroup.WithContext(ctx)
	for _, h := range hs.remote {
		logins <- struct{}{}
		loggedIn := sync.OnceFunc(func() { <-logins })
		group.Go(func() error {
			defer loggedIn()
			return h.connect(ctx, p, parcel, loggedIn)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	hs.chooseAddresses()
	return nil
}

// chooseAddresses completes what the hosts have found out for themselves.
func (hs *hosts) chooseAddresses() {
	local := &readiness{Machine: hs.self.Identity, Interfaces: netaddr.OwnInterfaces()}
	var all []*readiness
	var guesses []netip.Addr
	for _, h := range hs.remote {
		all, guesses = append(all, &h.readiness), append(guesses, h.Address)
	}
	if len(hs.localRanks) > 0 {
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
		h.link.send(message{Finish: true})
	}
}

// lostOutput returns an error if a host was lost after its ranks had ended, but before all their output had come.
func (hs *hosts) lostOutput() error {
	for _, h := range hs.remote {
		if h.outputCut.Load() && !h.reported {
			return hostFailure(h.Name, "the last output of "+ranklist.Format(h.Ranks), h.link.end(errLinkEnded))
		}
	}
	return nil
}

// hangUp ends every connection, and gives the hosts a while to clean up.
func (hs *hosts) hangUp() {
	var all sync.WaitGroup
	for _, h := range hs.remote {
		if h.ssh != nil {
			all.Go(h.ssh.hangUp)
		}
	}
	all.Wait()
}
