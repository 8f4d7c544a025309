package comm_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

// A modelComm is a communicator of a random program.
type modelComm struct {
	*comm.Comm
	images    *comm.Images
	ownImages int
	shared    *rand.Rand // alike on its ranks
}

// A program is one rank's run of random calls.
type program struct {
	world *comm.Comm
	// judge returns nil for a call's error if the program is to go on. It does so until the world has failed.
	judge func(c *comm.Comm, err error) error
	// distinctTags keeps a message from meeting another's receive, as it rightly would if its own were withdrawn.
	distinctTags bool
	// failed holds, for each group whose last run failed, a check that nothing has written its memory since.
	failed map[*modelGroup]func() error
}

// randomComms returns the world and a random part of it, or nil if the world has failed.
func (p *program) randomComms(ctx context.Context, seed uint64, own *rand.Rand) ([]modelComm, error) {
	world, color := p.world, own.IntN(2)
	part, err := world.Split(ctx, color, own.IntN(3))
	if err != nil {
		return nil, p.judge(world, err)
	}
	comms := []modelComm{{Comm: world, shared: rand.New(rand.NewPCG(seed, 1<<20))}, {Comm: part, shared: rand.New(rand.NewPCG(seed, 2<<20+uint64(color)))}}
	for i := range comms {
		c := &comms[i]
		c.ownImages = 1 + own.IntN(3)
		if c.images, err = c.Images(ctx, c.ownImages); err != nil {
			if err := p.judge(c.Comm, err); err != nil {
				return nil, err
			}
		}
	}
	return comms, nil
}

// A modelGroup is steps that one rank runs together.
type modelGroup struct {
	comm              *comm.Comm
	steps             []modelStep
	prepares, started bool
	prepared          *comm.Prepared
}

// begin runs the group, or starts it and returns the wait for it.
func (g *modelGroup) begin(ctx context.Context) (wait func() error) {
	var calls []comm.Call
	for _, step := range g.steps {
		calls = append(calls, step.calls()...)
	}
	over := func(err error) func() error { return func() error { return err } }
	if g.prepares && g.prepared == nil {
		var err error
		if g.prepared, err = g.comm.Prepare(calls...); err != nil {
			return over(err)
		}
	}
	switch {
	case g.prepares && g.started:
		return g.prepared.Start(ctx).Wait
	case g.prepares:
		return over(g.prepared.Do(ctx))
	case g.started:
		return g.comm.Start(ctx, calls...).Wait
	}
	return over(g.comm.Do(ctx, calls...))
}

// fill writes the inputs of a run, and returns the check of its outcome.
func (g *modelGroup) fill(run int) (check func() error) {
	return checkEach(g.steps, func(step modelStep) func() error { return step.fill(run) })
}

// runGroups runs the groups once on new data, with those that are started all outstanding together.
func (p *program) runGroups(ctx context.Context, groups []*modelGroup, run int, own *rand.Rand) error {
	var checks, waits []func() error
	for _, g := range groups {
		if untouched := p.failed[g]; untouched != nil {
			if err := untouched(); err != nil {
				return err
			}
		}
		delete(p.failed, g)
		checks = append(checks, g.fill(run))
	}
	for _, g := range groups {
		waits = append(waits, g.begin(ctx))
	}
	for _, i := range own.Perm(len(groups)) {
		g, err := groups[i], waits[i]()
		if err == nil {
			err = checks[i]()
		} else if err = p.judge(g.comm, err); err == nil {
			g.fill(run + 100) // a late read would now give a peer a wrong result
			p.failed[g] = checkEach(g.steps, func(step modelStep) func() error { return step.snapshot() })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sparseStep is an exchange by a random protocol.
func sparseStep(c modelComm) modelStep {
	traffic := pattern{seed: c.shared.Uint64(), ranks: c.Size(), lengths: []int{1, 0, 60, 70, c.shared.IntN(1 << c.shared.IntN(11))}}
	if c.shared.IntN(40) == 0 {
		traffic.lengths[0] = 40_000 // beyond the eager limit
	}
	protocol, inbox := pick(c.shared, algo.For("sparse")), new(comm.Inbox[uint64])
	return modelStep{
		calls: func() []comm.Call { return []comm.Call{traffic.call(inbox, 0, c.Rank()).Using(protocol)} },
		fill: func(int) func() error {
			clear(inbox.Data)
			return func() error { return traffic.check(inbox, 0, c.Rank()) }
		},
		snapshot: func() func() error { return (&modelPlace[uint64]{memory: inbox.Data}).snapshot() },
	}
}

// randomStep counts the messages of a batch in shifts.
func (p *program) randomStep(c modelComm, shifts *uint64, own *rand.Rand) modelStep {
	const tags = 3 // a message's is its salt modulo this
	k := randomModelCall(c.shared, c)
	if c.shared.IntN(10) == 0 || p.distinctTags && k.is("shift") && *shifts == tags {
		return sparseStep(c)
	}
	if p.distinctTags && k.is("shift") {
		k.salt = k.salt>>1/tags*tags + *shifts
		*shifts++
	}
	return pick(c.shared, modelTypes).step(k, c.shared, own)
}

// run makes the same random calls on every rank, some of them several times, and compares all memory with
// the model. Each rank decides for itself how to run them: at once or in the background, prepared or not,
// alone or grouped, in place or not, with layouts or without.
func (p *program) run(ctx context.Context, seed uint64) error {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(p.world.Rank())+1))
	comms, err := p.randomComms(ctx, seed, own)
	if comms == nil {
		return err
	}
	const batches = 10
	for range batches {
		var groups []*modelGroup
		shifts := make([]uint64, len(comms))
		for range 1 + shared.IntN(8) {
			i := shared.IntN(3) / 2
			c := comms[i]
			if c.images == nil {
				continue // it has failed
			}
			if len(groups) == 0 || groups[len(groups)-1].comm != c.Comm || own.IntN(4) > 0 {
				groups = append(groups, &modelGroup{comm: c.Comm, prepares: own.IntN(3) == 0, started: own.IntN(3) == 0})
			}
			g := groups[len(groups)-1]
			g.steps = append(g.steps, p.randomStep(c, &shifts[i], own))
		}
		for run := range 1 + shared.IntN(3) {
			if err := p.runGroups(ctx, groups, run, own); err != nil || len(p.failed) > 0 && p.world.Err() != nil {
				return err
			}
		}
	}
	return comms[1].Close()
}

// randomProgram runs a program that any error ends.
func randomProgram(ctx context.Context, c *comm.Comm, seed uint64) error {
	p := program{world: c, judge: func(_ *comm.Comm, err error) error { return err }}
	return p.run(ctx, seed)
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func eachSeed(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64, ranks int, base transport.Transport)) {
	if testing.Short() {
		seeds /= 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed, 2+int(seed%5), transports()[seed/3%uint64(len(transports()))])
		})
	}
}

var programs = flag.Uint64("programs", long.Pick[uint64](30, 120), "how many random programs of collectives to run")

func TestRandomPrograms(t *testing.T) {
	eachSeed(t, *programs, func(t *testing.T, seed uint64, ranks int, links transport.Transport) {
		if seed%3 > 0 { // whole messages take another path
			links = linktest.Choppy(links, seed, 0)
		}
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			return randomProgram(ctx, c, seed)
		}, comm.WithTransports(links))
	})
}

func TestACutLinkFailsEveryRankAndGivesNoWrongResult(t *testing.T) {
	eachSeed(t, long.Pick[uint64](9, 20), func(t *testing.T, seed uint64, ranks int, base transport.Transport) {
		var failed atomic.Int64
		cutAfter := 500 + rand.New(rand.NewPCG(seed, 0)).IntN(long.Pick(1<<17, 1<<20)) // past the handshake
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			var err error
			for round := uint64(0); err == nil && round < 100; round++ {
				err = randomProgram(ctx, c, seed<<8+round)
			}
			if !errors.Is(err, comm.ErrPeerLost) {
				return err
			}
			failed.Add(1)
			return nil
		}, comm.WithTransports(linktest.Choppy(base, seed, cutAfter)))
		assert.EqualValues(t, ranks, failed.Load())
	})
}
