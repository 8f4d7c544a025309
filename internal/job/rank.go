// Package job makes a process, or a goroutine, a rank of a job.
//
// A [Rank] lasts as long as the program takes part. It is in one [Generation] of the job at a time: a fixed set of ranks
// with an engine and links of their own. [Rank.Join] and [Local] form the first, and [Generation.Shrink] forms the next.
// After [Generation.Grow], the process is another Rank.
package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/trace"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/transport"
)

// Options are a rank's settings.
type Options struct {
	Transports []transport.Transport // the preferred first
	Log        *zap.Logger
	// Silence is how long a rank or link may be silent before it counts as lost, and Stall how long a call may wait
	// before that is logged. Zero is for ever.
	Silence, Stall time.Duration
	Listen         netaddr.Spec
	Compress       bool // network links
	Observers      []func(*trace.Event)
	// Only rank 0's tuning and profile count. TuningPath is read unless Tuning is set.
	Tuning           *tuning.Table
	TuningPath       string
	Profile          profile.Output
	LauncherCollects bool // the launcher collects and writes the profile, and not rank 0
	// Minority lets the survivors of a failure go on although others, which they cannot reach, may do so too.
	Minority bool

	Entrance Entrance
	Wait     time.Duration // how long a newcomer waits to be admitted; zero is for ever
	Launched int           // the rank that a launcher has given this process, or control.NoRank
	MinRanks int           // the default of comm.Elastic's
}

// readFiles reads the tuning file, and checks that the profile can be written.
func (o *Options) readFiles() (err error) {
	if o.Tuning == nil && o.TuningPath != "" {
		if o.Tuning, err = tuning.Read(o.TuningPath); err != nil {
			return err
		}
	}
	if !o.LauncherCollects {
		o.Profile, err = o.Profile.Settle()
	}
	return err
}

// A Rank owns what does not belong to one engine: its options, logger and tuning table, the standby through which
// survivors find it, the bootstrap service that it hosts, and its part in the profile.
//
// It has no number and no job size, since each generation gives it new ones. Nor does it assume that the other ranks
// have been through the same generations: the rank table says which of them are new.
//
// Its generations never overlap. Each ends once, either by Close, which makes the rank gone for the others, or by Shrink.
// Host and Join are for one goroutine, before the first generation.
type Rank struct {
	opts       Options
	sharedPort uint16
	rejoins    bool // it has been in a generation before
	far        bool // the job's hosts are far apart
	standby    *recovery.Endpoint
	service    atomic.Pointer[control.Service]
	profile    *profiling
	door       atomic.Pointer[doorkeeper]

	mu        sync.Mutex
	current   *Generation // nil before the first, and once one has begun to end
	regrouper regrouper   // what follows current
	vote      vote
}

// A regrouper forms the generation that follows a failure: the Rank itself, or a localRegrouper in a job of one process.
// Exactly one of its methods is called, once.
type regrouper interface {
	// regroup waits until every other rank has called it too or is gone, and returns the numbers of those that are gone.
	// lost are the ranks that are known to have failed. After an error, this rank is gone for the others.
	// With patience, it evicts ranks that are later than that.
	regroup(ctx context.Context, lost []int, patience time.Duration) (next *Generation, gone []int, err error)
	// withdraw makes this rank gone for the others.
	withdraw()
}

// NewRank returns a rank that is in no job yet. It holds nothing that needs to be closed until it has joined one.
func NewRank(ctx context.Context, opts Options) *Rank {
	r := &Rank{opts: opts, profile: new(profiling)}
	multiplexed := func(t transport.Transport) bool { return mesh.TraitsOf(ctx, t).Multiplexed }
	if port := opts.Listen.SolePort(); port != 0 && slices.ContainsFunc(opts.Transports, multiplexed) {
		r.sharedPort = port
	}
	return r
}

// Log returns the rank's logger.
func (r *Rank) Log() *zap.Logger { return r.opts.Log }

// Listen returns where the user wants the rank to listen.
func (r *Rank) Listen() netaddr.Spec { return r.opts.Listen }

// SharedPort returns the one port that the ranks of a host are to share through a multiplexed transport, or 0.
// It may be the only port that a firewall leaves open, so a bootstrap service on that host has priority for it.
func (r *Rank) SharedPort() uint16 { return r.sharedPort }

// Host gives the rank the bootstrap service of its job, which may be nil. The service is closed when the rank's
// generation ends. If the rank fails to join, the caller closes it.
func (r *Rank) Host(service *control.Service) { r.service.Store(service) }

// enter makes g the current generation.
func (r *Rank) enter(g *Generation, next regrouper) {
	// The tuning file has been read, and a profile covers one generation only.
	r.rejoins, r.opts.TuningPath, r.opts.Profile = true, "", profile.Output{}
	r.mu.Lock()
	r.current, r.regrouper = g, next
	r.mu.Unlock()
	if r.opts.Entrance.Hosted {
		g.keepDoor()
	}
}

// exit gives the regrouper to whichever of Close and Shrink is the first to end g. Later calls get nil.
func (r *Rank) exit(g *Generation) regrouper {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != g {
		return nil
	}
	r.current = nil
	return r.regrouper
}

// release finishes the profile and then closes the hosted service, through which the other ranks send their profiles.
func (r *Rank) release(ctx context.Context, users serviceUsers) error {
	err := r.endProfile(ctx)
	if service := r.service.Swap(nil); service != nil {
		err = errors.Join(err, closeService(ctx, service, users))
	}
	return err
}

func (r *Rank) endProfile(ctx context.Context) error {
	p := r.profile
	r.profile = new(profiling)
	return p.finish(ctx)
}

// serviceUsers are the ranks that use a bootstrap service.
type serviceUsers struct {
	id      control.ID
	size    int
	relayed bool // their links may run through the service
}

// closeService closes a service that this rank hosts. If it may be relaying links, it waits for all ranks to leave.
// Otherwise it waits only briefly: ranks mostly close together, and then none needs to take the service over.
func closeService(ctx context.Context, service *control.Service, users serviceUsers) error {
	defer func() { _ = service.Close() }() // closing a listener loses no data
	done := service.Done(users.id)
	var brief <-chan time.Time
	if !users.relayed {
		brief = time.After(min(50*time.Millisecond+time.Duration(users.size)*time.Millisecond, 2*time.Second))
	}
	select {
	case <-done:
	case <-brief:
	case <-ctx.Done():
		if users.relayed && !isClosed(done) {
			return fmt.Errorf("%w while other ranks were running, and may have needed this one's relay", ctx.Err())
		}
	}
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
