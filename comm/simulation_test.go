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

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/internal/linktest"
	"github.com/tutti/tutti/transport"
)

// A modelTeam is a communicator of a random program.
type modelTeam struct {
	*comm.Comm
	images    *comm.Images
	ownImages int
	shared    *rand.Rand // alike on its ranks
}

// randomTeams returns the world and a random part of it.
func randomTeams(ctx context.Context, world *comm.Comm, seed uint64, own *rand.Rand) ([]modelTeam, error) {
	color := own.IntN(2)
	part, err := world.Split(ctx, color, own.IntN(3))
	if err != nil {
		return nil, err
	}
	teams := []modelTeam{{Comm: world, shared: rand.New(rand.NewPCG(seed, 1<<20))}, {Comm: part, shared: rand.New(rand.NewPCG(seed, 2<<20+uint64(color)))}}
	for i := range teams {
		team := &teams[i]
		team.ownImages = 1 + own.IntN(3)
		if team.images, err = team.Images(ctx, team.ownImages); err != nil {
			return nil, err
		}
	}
	return teams, nil
}

// A modelGroup is steps that one rank runs together.
type modelGroup struct {
	team              *comm.Comm
	steps             []modelStep
	prepares, started bool
	prepared          *comm.Prepared
}

// begin runs the group, or starts it and returns the wait for it.
func (g *modelGroup) begin(ctx context.Context) (wait func() error, err error) {
	var calls []comm.Call
	for _, step := range g.steps {
		calls = append(calls, step.calls()...)
	}
	if g.prepares && g.prepared == nil {
		if g.prepared, err = g.team.Prepare(calls...); err != nil {
			return nil, err
		}
	}
	over := func() error { return nil }
	switch {
	case g.prepares && g.started:
		return g.prepared.Start(ctx).Wait, nil
	case g.prepares:
		return over, g.prepared.Do(ctx)
	case g.started:
		return g.team.Start(ctx, calls...).Wait, nil
	}
	return over, g.team.Do(ctx, calls...)
}

// runGroups runs the groups once on new data, with those that are started all outstanding together.
func runGroups(ctx context.Context, groups []*modelGroup, run int, own *rand.Rand) error {
	var checks, waits []func() error
	for _, g := range groups {
		for _, step := range g.steps {
			checks = append(checks, step.fill(run))
		}
	}
	for _, g := range groups {
		wait, err := g.begin(ctx)
		if err != nil {
			return err
		}
		waits = append(waits, wait)
	}
	own.Shuffle(len(waits), func(i, j int) { waits[i], waits[j] = waits[j], waits[i] })
	return firstFailure(append(waits, checks...))
}

// randomProgram makes the same random calls on every rank, some of them several times, and compares all memory with
// the model. Each rank decides for itself how to run them: at once or in the background, prepared or not,
// alone or grouped, in place or not, with layouts or without.
func randomProgram(ctx context.Context, c *comm.Comm, seed uint64) error {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(c.Rank())+1))
	teams, err := randomTeams(ctx, c, seed, own)
	if err != nil {
		return err
	}
	const batches = 10
	for range batches {
		var groups []*modelGroup
		for range 1 + shared.IntN(8) {
			team := teams[shared.IntN(3)/2]
			if len(groups) == 0 || groups[len(groups)-1].team != team.Comm || own.IntN(4) > 0 {
				groups = append(groups, &modelGroup{team: team.Comm, prepares: own.IntN(3) == 0, started: own.IntN(3) == 0})
			}
			g, k := groups[len(groups)-1], randomModelCall(team.shared, team)
			g.steps = append(g.steps, pick(team.shared, modelTypes).step(k, team.shared, own))
		}
		for run := range 1 + shared.IntN(3) {
			if err := runGroups(ctx, groups, run, own); err != nil {
				return err
			}
		}
	}
	return teams[1].Close()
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

var programs = flag.Uint64("programs", 120, "how many random programs of collectives to run")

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
	eachSeed(t, 20, func(t *testing.T, seed uint64, ranks int, base transport.Transport) {
		var failed atomic.Int64
		cutAfter := 500 + rand.New(rand.NewPCG(seed, 0)).IntN(1<<20) // past the handshake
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
