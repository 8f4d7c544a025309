package comm_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// BenchmarkGrowth reports the time for each of n outstanding things. That should not depend on n.
func BenchmarkGrowth(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(growths)) {
		for _, n := range []int{6_000, 60_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					runGrowth(b, growths[name], n)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/each")
			})
		}
	}
}

func TestManyOutstandingCallsEndInAnyOrder(t *testing.T) {
	for name, growth := range growths {
		t.Run(name, func(t *testing.T) { runGrowth(t, growth, 300) })
	}
}

// A grower is one of two ranks. Its calls must succeed.
type grower struct {
	testing.TB
	*comm.Comm
	order []int // of 0 to n-1, shuffled alike on both
}

func runGrowth(t testing.TB, growth func(grower), n int) {
	comms, err := comm.Local(t.Context(), 2)
	require.NoError(t, err)
	order := rand.New(rand.NewPCG(1, 2)).Perm(n)
	var ranks sync.WaitGroup
	for _, c := range comms {
		ranks.Go(func() {
			g := grower{t, c, order}
			growth(g)
			g.ok(c.Do(t.Context(), comm.Barrier()))
			g.ok(c.Finalize(t.Context()))
		})
	}
	ranks.Wait()
}

func (g grower) ok(err error) {
	if err != nil {
		g.Error(err)
		g.Abort(err)
	}
}

func (g grower) do(calls ...comm.Call) { g.ok(g.Do(g.Context(), calls...)) }

// startAll has rank 0 start call i for each i, and rank 1 then make its own, in shuffled order.
func (g grower) startAll(started func(i int) *comm.Request, then func(i int)) {
	var requests comm.Requests
	for i := 0; i < len(g.order) && g.Rank() == 0; i++ {
		requests = append(requests, started(i))
	}
	g.do(comm.Barrier())
	for i := 0; i < len(g.order) && g.Rank() == 1; i++ {
		then(g.order[i])
	}
	g.ok(requests.WaitAll())
}

func (g grower) sends(mode comm.SendMode, from int) {
	g.ok(g.SetSendBuffer(g.Context(), 1<<30))
	g.startAll(func(i int) *comm.Request { return g.Start(g.Context(), comm.Send([]int{i}, 1, i).Mode(mode)) }, func(i int) {
		got := []int{-1}
		g.do(comm.Recv(got, from, i))
		assert.Equal(g, i, got[0])
	})
}

func (g grower) receives(ctx context.Context, from int) {
	g.startAll(func(i int) *comm.Request { return g.Start(ctx, comm.Recv([]int{0}, from, i)) }, func(i int) { g.do(comm.Send([]int{i}, 0, i)) })
}

func (g grower) dups() (comms []*comm.Comm) {
	for range g.order {
		c, err := g.Dup(g.Context())
		g.ok(err)
		comms = append(comms, c)
	}
	return comms
}

var growths = map[string]func(g grower){
	"sends":              func(g grower) { g.sends(comm.Standard, 0) },
	"synchronous sends":  func(g grower) { g.sends(comm.Synchronous, 0) },
	"buffered sends":     func(g grower) { g.sends(comm.Buffered, 0) },
	"sends to wildcards": func(g grower) { g.sends(comm.Standard, comm.AnyRank) },
	"receives":           func(g grower) { g.receives(context.Background(), 1) },
	"wildcard receives":  func(g grower) { g.receives(g.Context(), comm.AnyRank) },
	"goroutines": func(g grower) {
		var waiters sync.WaitGroup
		g.startAll(func(i int) *comm.Request {
			waiters.Go(func() { g.do(comm.Recv([]int{0}, 1, i)) })
			return nil
		}, func(i int) { g.do(comm.Send([]int{i}, 0, i)) })
		waiters.Wait()
	},
	"cancellations": func(g grower) {
		requests, cancels := make(comm.Requests, len(g.order)), make([]context.CancelFunc, len(g.order))
		for i := range requests {
			var ctx context.Context
			ctx, cancels[i] = context.WithCancel(g.Context())
			requests[i] = g.Start(ctx, comm.Recv([]int{0}, 1-g.Rank(), i))
		}
		for _, i := range g.order {
			cancels[i]()
			assert.ErrorIs(g, requests[i].Wait(), context.Canceled)
		}
	},
	"collectives": func(g grower) {
		if g.Rank() == 1 {
			g.do(comm.Recv([]int{}, 0, 0))
		}
		var requests comm.Requests
		for i := range g.order {
			requests = append(requests, g.Start(g.Context(), comm.AllReduce([]int{0}, []int{i}, op.Sum)))
		}
		if g.Rank() == 0 {
			g.do(comm.Send([]int{}, 1, 0))
		}
		g.ok(requests.WaitAll())
	},
	"one group": func(g grower) {
		var calls []comm.Call
		for i, shuffled := range g.order {
			calls = append(calls, comm.Send([]int{i}, 1-g.Rank(), i), comm.Recv([]int{0}, 1-g.Rank(), shuffled))
		}
		g.do(calls...)
	},
	"communicators": func(g grower) {
		comms := g.dups()
		g.startAll(func(i int) *comm.Request { return comms[i].Start(g.Context(), comm.Recv([]int{0}, comm.AnyRank, 0)) }, func(i int) {
			g.ok(comms[i].Do(g.Context(), comm.Send([]int{i}, 0, 0)))
			g.ok(comms[i].Close())
		})
	},
	"calls beside idle ones": func(g grower) {
		comms := g.dups()
		for _, c := range comms {
			c.Start(g.Context(), comm.Recv([]int{0}, 1-g.Rank(), 0))
		}
		for i := range g.order {
			g.do(comm.AllReduce([]int{0}, []int{i}, op.Sum))
		}
		for _, c := range comms {
			g.ok(c.Do(g.Context(), comm.Send([]int{0}, 1-g.Rank(), 0)))
		}
	},
}
