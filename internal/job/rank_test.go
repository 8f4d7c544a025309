package job

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// These tests use no sockets, and run in virtual time.

func localJob(t *testing.T, size int, opts Options) []*Generation {
	opts.Transports = []transport.Transport{inproc.New()}
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	generations, err := Local(t.Context(), size, opts)
	require.NoError(t, err)
	closeLater(t, generations...)
	return generations
}

func closeLater(t *testing.T, generations ...*Generation) {
	t.Cleanup(func() {
		for _, g := range generations {
			_ = g.World().Close() // most have failed
		}
	})
}

// shrinkAll calls Shrink on each generation, and checks which ranks are gone.
func shrinkAll(t *testing.T, generations []*Generation, wantGone ...int) []*Generation {
	next, errs := make([]*Generation, len(generations)), make([]error, len(generations))
	var all sync.WaitGroup
	for i, g := range generations {
		all.Go(func() {
			var gone []int
			next[i], gone, errs[i] = g.Shrink(t.Context(), 0)
			assert.Equal(t, wantGone, gone)
		})
	}
	all.Wait()
	require.NoError(t, errors.Join(errs...))
	closeLater(t, next...)
	return next
}

func TestARankOutlivesItsGenerations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, err := tuning.Parse("a file", []byte("tutti tuning 1\nend\n"))
		require.NoError(t, err)
		core, logs := observer.New(zap.WarnLevel)
		first := localJob(t, 4, Options{Log: zap.New(core), Tuning: table, TuningPath: "a file"})
		rank := first[3].rank
		require.Nil(t, first[1].World().Close())
		second := shrinkAll(t, []*Generation{first[0], first[2], first[3]}, 1)
		require.Nil(t, second[0].World().Close())
		third := shrinkAll(t, second[1:], 0)

		assert.Same(t, rank, third[1].rank)
		assert.Equal(t, []int{1, 2}, []int{third[1].World().Rank, third[1].World().Size})
		assert.Same(t, table, third[1].World().Tuning())
		assert.Equal(t, 1, logs.FilterMessageSnippet("tuning file").Len(), "only the first generation warns")
		_, _, err = first[3].Shrink(t.Context(), 0)
		require.ErrorIs(t, err, call.ErrClosed)
		assert.Same(t, third[1], rank.current, "an ended generation cannot end a later one")
	})
}

func TestARankThatStopsWaitingIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := localJob(t, 3, Options{})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, _, err := first[1].Shrink(ctx, 0)
		require.EqualError(t, err, "context deadline exceeded while waiting for ranks 0, 2")
		shrinkAll(t, []*Generation{first[0], first[2]}, 1)
	})
}

// A countingRegrouper counts how its generation was ended.
type countingRegrouper struct{ calls chan string }

func (c countingRegrouper) withdraw() { c.calls <- "withdraw" }

func (c countingRegrouper) regroup(context.Context, []int, time.Duration) (*Generation, []int, error) {
	c.calls <- "regroup"
	return nil, nil, assert.AnError
}

func TestAGenerationEndsOnceWhenCloseAndShrinkRace(t *testing.T) {
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			g, counter := localJob(t, 1, Options{})[0], countingRegrouper{make(chan string, 3)}
			g.rank.enter(g, counter)
			var closeErr *call.Fault
			errs := make([]error, 2)
			var all sync.WaitGroup
			all.Go(func() { closeErr = g.World().Close() })
			for i := range errs {
				all.Go(func() { _, _, errs[i] = g.Shrink(t.Context(), 0) })
			}
			all.Wait()
			assert.Nil(t, closeErr)
			require.Len(t, counter.calls, 1)
			assert.Equal(t, <-counter.calls == "regroup", errors.Is(errors.Join(errs...), assert.AnError))
			require.ErrorIs(t, errors.Join(errs...), call.ErrClosed)
		})
	}
}

func TestAJobThatCannotRecoverIsNotFailedByShrink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := localJob(t, 1, Options{})[0]
		g.cannotRecover = rankTable{{Standby: "a:1"}, {}}.checkStandbys()
		_, _, err := g.Shrink(t.Context(), 0)
		require.ErrorContains(t, err, "rank 1 has no port")
		assert.False(t, isClosed(g.World().Done()))
	})
}

func TestANewRankCanFormAGenerationWithOldOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := localJob(t, 1, Options{})[0]
		require.Nil(t, old.World().Close())
		late := NewRank(t.Context(), old.rank.opts)
		assert.True(t, rankTable{{Rejoins: old.rank.rejoins}, {Rejoins: late.rejoins}}.hasNewRanks())
		grown, err := formLocal(t.Context(), []*Rank{old.rank, late})
		require.NoError(t, err)
		assert.False(t, rankTable{{Rejoins: old.rank.rejoins}, {Rejoins: late.rejoins}}.hasNewRanks())
		assert.Same(t, late, shrinkAll(t, grown)[1].rank)
	})
}

// multiplexed counts the endpoints that it opens.
type multiplexed struct {
	transport.Transport
	listens *int
}

func (m multiplexed) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	*m.listens++
	defer cfg.Declare(transport.Traits{Multiplexed: true})
	return m.Transport.Listen(ctx, cfg)
}

func TestOnlyASolePortOfAMultiplexedTransportIsShared(t *testing.T) {
	listens := 0
	sharedPort := func(listen string, transports ...transport.Transport) int {
		spec, err := netaddr.Parse(listen, "")
		require.NoError(t, err)
		return int(NewRank(t.Context(), Options{Listen: spec, Transports: transports}).SharedPort())
	}
	mine := multiplexed{inproc.New(), &listens}
	assert.Zero(t, sharedPort("", mine))
	assert.Zero(t, sharedPort(":7000-7001", mine))
	assert.Zero(t, listens, "traits are asked for only if they matter")
	assert.Zero(t, sharedPort(":7000", inproc.New()))
	assert.Equal(t, 7000, sharedPort(":7000", inproc.New(), mine))
}
