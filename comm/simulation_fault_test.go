package comm_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

// An endable is a context that ends, with any error, when it is told to.
type endable struct {
	context.Context
	done chan struct{}
	err  error
}

func (e *endable) Done() <-chan struct{} { return e.done }

func (e *endable) Err() error {
	select {
	case <-e.done:
		return e.err
	default:
		return nil
	}
}

// A mishap is one way for a random program to be interrupted.
type mishap struct {
	name   string
	strike func(*simulation)
	// The kinds of error that the victim may get, and the other ranks.
	own, others []error
	ending      error // of the victim's context
}

func endContext(s *simulation) { close(s.victimCtx.done) }

// A rank whose context has ended withdraws its messages and closes the part, so a peer may find it gone.
var mishaps = []mishap{
	{"cancel", endContext, []error{context.Canceled, comm.ErrPartial, comm.ErrAborted}, []error{comm.ErrAborted, comm.ErrPeerLost}, context.Canceled},
	{"deadline", endContext, []error{context.DeadlineExceeded, comm.ErrPartial}, []error{context.DeadlineExceeded, comm.ErrPeerLost}, context.DeadlineExceeded},
	{"abort", func(s *simulation) { s.comms[s.victim].Abort(nil) }, []error{comm.ErrAborted, comm.ErrClosed}, []error{comm.ErrAborted}, nil},
	{"close", func(s *simulation) { _ = s.comms[s.victim].Close() }, []error{comm.ErrClosed}, []error{comm.ErrPeerLost}, nil},
	{"kill", func(s *simulation) { commtest.Kill(s.comms[s.victim]) }, []error{comm.ErrAborted, comm.ErrClosed}, []error{comm.ErrPeerLost}, nil},
	{"cut", func(s *simulation) { s.network.Cut(s.victim, s.farEnd) }, []error{comm.ErrPeerLost}, []error{comm.ErrPeerLost}, nil},
}

// A simulation is random programs that run until a mishap, which comes at a seeded write to a link.
type simulation struct {
	mishap
	seed           uint64
	victim, farEnd int // the same, unless the link between them is cut
	network        *commtest.Network
	comms          []*comm.Comm
	victimCtx      *endable
	writesLeft     atomic.Int64
	due            chan struct{}
	struck         atomic.Bool
}

type countdownLink struct {
	transport.Link
	*simulation
}

func (l countdownLink) Write(head, body []byte) (int, error) {
	if l.writesLeft.Add(-1) == 0 {
		close(l.due)
	}
	return l.Link.Write(head, body)
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 1<<30))
	ranks := 2 + random.IntN(5)
	s := &simulation{mishap: mishaps[seed%uint64(len(mishaps))], seed: seed, victim: random.IntN(ranks), due: make(chan struct{})}
	s.victimCtx = &endable{context.Background(), make(chan struct{}), s.ending}
	s.writesLeft.Store(1 + random.Int64N(int64(ranks)<<(4+random.IntN(7))))
	links := pick(random, transports())
	s.farEnd = s.victim
	if s.name == "cut" {
		s.farEnd = (s.victim + 1 + random.IntN(ranks-1)) % ranks
	}
	if s.name == "cut" || random.IntN(3) == 0 {
		s.network = commtest.NewNetwork(t)
		for range ranks {
			ends := random.Perm(ranks)
			s.network.Delay(ends[0], ends[1], time.Duration(random.IntN(1<<random.IntN(11)))*time.Microsecond)
		}
		links = s.network
	}
	if random.IntN(4) > 0 {
		links = linktest.Choppy(links, seed, 0)
	}
	var err error
	s.comms, err = comm.Local(t.Context(), ranks, comm.WithTransports(
		linktest.Wrap(links, func(l transport.Link) transport.Link { return countdownLink{l, s} })))
	require.NoError(t, err)
	return s
}

// numberIn returns the number that a rank of the world has in c, or NoRank.
func numberIn(c, world *comm.Comm, rank int) int {
	return world.Group().Translate(rank, c.Group())
}

// judge returns nil if the mishap explains an error.
func (s *simulation) judge(world, c *comm.Comm, err error) error {
	kinds, victim := s.others, numberIn(c, world, s.victim)
	if world.Rank() == s.victim {
		kinds = s.own
	}
	detail, ok := errors.AsType[*comm.Error](err)
	switch {
	case !s.struck.Load():
		return fmt.Errorf("before the mishap: %w", err)
	case !ok || detail.Rank != c.Rank() || !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }):
		return fmt.Errorf("the wrong kind of error: %w", err)
	case world.Rank() == s.victim || world.Rank() == s.farEnd:
		// Its Peer is whomever it was waiting for, or the other end of the link.
	case errors.Is(err, context.DeadlineExceeded):
		// The Peer is a rank that had not arrived, if there was one.
		if strings.Contains(err.Error(), "in the whole job") {
			victim = s.victim
		}
		if !strings.Contains(err.Error(), fmt.Sprintf("rank %d gave up", victim)) {
			return fmt.Errorf("rank %d is not named: %w", victim, err)
		}
	case detail.Peer != victim && detail.Peer != numberIn(c, world, s.farEnd):
		return fmt.Errorf("the Peer is %d, not %d: %w", detail.Peer, victim, err)
	}
	return nil
}

// runRank goes on through errors, so that its own leaving is never what another rank finds first.
func (s *simulation) runRank(p *program) (err error) {
	ctx := context.Background()
	if p.world.Rank() == s.victim {
		ctx = s.victimCtx
	}
	for round := uint64(0); err == nil && p.world.Err() == nil; round++ {
		err = p.run(ctx, s.seed<<16+round)
	}
	if err != nil {
		p.world.Abort(err)
		return fmt.Errorf("rank %d: %w", p.world.Rank(), err)
	}
	return errors.Join(p.judge(p.world, p.world.Err()), p.world.Close())
}

func (s *simulation) run(t *testing.T) {
	t.Logf("%s of rank %d of %d at write %d", s.name, s.victim, len(s.comms), s.writesLeft.Load())
	// The calls have no deadline, since one would be a mishap of its own.
	defer time.AfterFunc(time.Minute, func() { panic(fmt.Sprint("the simulation hangs with seed ", s.seed)) }).Stop()
	var striker, ranks sync.WaitGroup
	over := make(chan struct{})
	striker.Go(func() {
		select {
		case <-s.due:
			s.struck.Store(true)
			s.strike(s)
		case <-over:
		}
	})
	programs := make([]program, len(s.comms))
	for rank, world := range s.comms {
		programs[rank] = program{
			world: world, distinctTags: s.ending != nil, failed: map[*modelGroup]func() error{},
			judge: func(c *comm.Comm, err error) error { return s.judge(world, c, err) },
		}
		ranks.Go(func() { assert.NoError(t, s.runRank(&programs[rank])) })
	}
	ranks.Wait()
	close(over)
	striker.Wait()
	for _, p := range programs {
		for _, untouched := range p.failed {
			assert.NoError(t, untouched())
		}
	}
}

// openDescriptors is 0 where there is no /proc.
func openDescriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

var mishapCount = flag.Uint64("mishaps", long.Pick[uint64](36, 54), "how many random programs to interrupt")

// A seed fixes the programs, the links and the mishap, but not how the ranks are scheduled. TestMain looks for goroutines.
func TestRandomProgramsWithAMishap(t *testing.T) {
	seeds, before := *mishapCount, openDescriptors()
	if testing.Short() {
		seeds /= 3
	}
	var running errgroup.Group
	running.SetLimit(8) // more than t.Parallel would allow, since they mostly wait
	for seed := range seeds {
		running.Go(func() error {
			t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { newSimulation(t, seed).run(t) })
			return nil
		})
	}
	require.NoError(t, running.Wait())
	assert.LessOrEqual(t, openDescriptors(), before)
}
