package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/internal/linktest"
	"github.com/tutti/tutti/internal/reference"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/tcp"
)

// randomProgram makes the same random calls on every rank. Each rank decides for itself how to run them:
// at once or in the background, alone or grouped, in place or not.
func randomProgram(ctx context.Context, c *comm.Comm, seed uint64) error {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(c.Rank())+1))
	var group []comm.Call
	var checks, pending []func() error
	const calls = 40
	for i := range calls {
		k := reference.Case{
			Collective: pick(shared, reference.Collectives()), Count: shared.IntN(1 << shared.IntN(18)),
			Op: pick(shared, op.Ops()), Root: shared.IntN(c.Size()), InPlace: own.IntN(2) == 0, Salt: i,
		}
		k.Algorithm = pick(shared, append(algo.For(k.Collective), algo.Algorithm{}))
		more, check := k.Calls(c)
		group, checks = append(group, more...), append(checks, check)
		switch way := own.IntN(6); {
		case way == 0 && i < calls-1:
			continue
		case way == 1:
			pending = append(pending, c.Start(ctx, group...).Wait)
		default:
			if err := c.Do(ctx, group...); err != nil {
				return err
			}
		}
		group = nil
	}
	for _, f := range append(pending, checks...) {
		if err := f(); err != nil {
			return err
		}
	}
	return nil
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func eachSeed(t *testing.T, seeds uint64, test func(t *testing.T, seed uint64, ranks int, base transport.Transport)) {
	if testing.Short() {
		seeds /= 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			test(t, seed, 2+int(seed%5), []transport.Transport{inproc.New(), tcp.New()}[seed%2])
		})
	}
}

func TestRandomProgramsOverChoppyLinks(t *testing.T) {
	eachSeed(t, 80, func(t *testing.T, seed uint64, ranks int, base transport.Transport) {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			return randomProgram(ctx, c, seed)
		}, comm.WithTransports(linktest.Choppy(base, seed, 0)))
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
