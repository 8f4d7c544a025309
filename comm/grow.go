package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/base/nodelist"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// Grow admits the processes that are waiting to join the job, and returns a new communicator in which they come after the old ranks,
// whose numbers stay. It closes c and all that were made from it. The newcomers have none of the program's state.
//
// It is a collective of the job's first communicator. It returns c itself if nobody is waiting, which costs one short allreduce,
// or if the newcomers fail to join. It also returns c with an error, and if that is [ErrFailed], [Comm.Shrink] goes on from there.
// Whichever ranks die meanwhile, either all survivors get the new communicator, or none does.
//
// A newcomer calls [JoinRunning], or [Init] with TUTTI_JOIN=1. It waits at the bootstrap service of the job's first ID, for as long as
// that runs, or else where [WithJoinAddress] says.
func (c *Comm) Grow(ctx context.Context) (*Comm, error) {
	if err := c.checkFirst(ctx, "grow"); err != nil {
		return c, err
	}
	return c.grow(ctx, 0)
}

func (c *Comm) grow(ctx context.Context, patience time.Duration) (*Comm, error) {
	next, fault := c.generation.Grow(ctx, patience)
	switch {
	case fault != nil:
		return c, &Error{Op: "grow", Rank: c.Rank(), Peer: fault.Peer, Err: explainRecovery(fault.Err)}
	case next == c.generation:
		return c, nil
	}
	return worldOf(next), nil
}

// JoinRunning waits until a running job admits this process with [Comm.Grow]. id is the one that the job was first formed with.
// With [WithJoinAddress] it may be the zero ID. The context limits only the joining.
func JoinRunning(ctx context.Context, id bootstrap.ID, options ...Option) (*Comm, error) {
	o, err := checkSetup(ctx, "join", 1, options)
	if err != nil {
		return nil, err
	}
	return admitted(job.JoinRunning(ctx, forNetwork(o, control.ID(id))))
}

// Rejoin closes the communicator, and waits as [JoinRunning] does until its job admits this process again.
// It is for a rank that has got [ErrEvicted].
func (c *Comm) Rejoin(ctx context.Context) (*Comm, error) {
	if err := c.checkFirst(ctx, "join"); err != nil {
		return nil, err
	}
	return admitted(c.generation.Rejoin(ctx))
}

func admitted(g *job.Generation, err error) (*Comm, error) {
	if err != nil {
		return nil, joinError(NoRank, err)
	}
	return worldOf(g), nil
}

// IsNewcomer reports whether this process has joined a running job to get this communicator.
func (c *Comm) IsNewcomer() bool { return c.usable() && c.generation != nil && c.generation.Newcomer }

// IsGrown reports whether the communicator was made by admitting newcomers. All its ranks get the same answer.
func (c *Comm) IsGrown() bool { return c.usable() && c.generation != nil && c.generation.Grown }

// WithJoinAddress lets a job grow with no bootstrap service that outlives its ranks. Give it to all ranks and newcomers.
// address is a list of hosts with one port, as in "10.0.0.1,10.0.0.2:7001" or "node[1-8]:7001", and a name may stand for several hosts.
// On each of those hosts that has ranks, one listens on the port, and another takes over if it is lost. Newcomers try them all,
// and must know the secret, which should be long and random. [Init] follows TUTTI_JOIN_ADDR and TUTTI_SECRET.
func WithJoinAddress(address, secret string) Option {
	return Option{func(o *settings) { o.joinAddress, o.joinSecret = address, secret }}
}

// maxJoinHosts bounds the connections of a newcomer, and the names that each rank looks up.
const maxJoinHosts = 64

func hostedEntrance(address, secret string, tls secure.Mode) (job.Entrance, error) {
	colon := strings.LastIndex(address, ":")
	if colon <= 0 {
		return job.Entrance{}, fmt.Errorf("the join address %q lacks its hosts or its port; give one such as node1,node2:7001", address)
	}
	hosts, port := []string{strings.Trim(address[:colon], "[]")}, address[colon+1:]
	var err error
	if net.ParseIP(hosts[0]) == nil {
		hosts, err = nodelist.Expand(address[:colon], maxJoinHosts)
	}
	if err == nil && secret == "" {
		err = errors.New("it has no secret, so anybody could join; make a long, random one, and for Init put it in " + jobenv.Secret)
	}
	e := job.Entrance{Hosted: true}
	var id control.ID
	if err == nil {
		id, err = control.SharedID("localhost:1", secret, tls)
	}
	for i := 0; i < len(hosts) && err == nil; i++ {
		id, err = id.Via(net.JoinHostPort(hosts[i], port))
		e.IDs = append(e.IDs, id.Named("newcomers"))
	}
	if err == nil && len(hosts) == 0 {
		err = errors.New("it names no host")
	}
	if err != nil {
		return e, fmt.Errorf("the join address %q: %w", address, err)
	}
	return e, nil
}

func growthFromEnv(env jobenv.Env) (Option, error) {
	tls, tlsErr := env.TLS()
	wait, waitErr := env.Duration(jobenv.Wait, jobenv.DefaultWait)
	least, leastErr := strconv.Atoi(cmp.Or(env(jobenv.MinRanks), "1"))
	if leastErr != nil || least < 1 {
		leastErr = fmt.Errorf("%s is %q; give a number of ranks, from 1", jobenv.MinRanks, env(jobenv.MinRanks))
	}
	return Option{func(o *settings) {
		o.joinAddress, o.joinSecret, o.joinTLS = strings.TrimSpace(env(jobenv.JoinAddr)), env(jobenv.Secret), tls
		o.Wait, o.MinRanks = wait, least
		if rank, err := strconv.ParseUint(env(jobenv.Rank), 10, 16); err == nil {
			o.Launched = int(rank)
		}
	}}, cmp.Or(tlsErr, waitErr, leastErr)
}

// firstIDFromEnv returns the ID that the job was first formed with, or the zero ID if it was given none.
func firstIDFromEnv(env jobenv.Env) (id control.ID, err error) {
	tls, _ := env.TLS() // growthFromEnv has checked it
	if env(jobenv.ID) != "" {
		if id, err = control.ParseID(env(jobenv.ID)); err != nil {
			return id, fmt.Errorf("%s: %w", jobenv.ID, err)
		}
		if tls != secure.BetweenHosts {
			id = id.WithTLS(tls)
		}
	}
	return id, nil
}

// forNetwork completes the options of a rank whose job may have other processes. first may be the zero ID.
func forNetwork(o job.Options, first control.ID) job.Options {
	if o.Transports == nil {
		o.Transports = []transport.Transport{shm.New(), tcp.New()}
	}
	if first == (control.ID{}) {
		return o
	}
	for i, id := range o.Entrance.IDs {
		o.Entrance.IDs[i] = id.WithTLS(first.TLS())
	}
	if !o.Entrance.Hosted {
		o.Entrance.IDs = []control.ID{first}
	}
	return o
}
