package comm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/tcp"
)

// finishSomehow ends a request by a random one of the ways to.
func finishSomehow(random *rand.Rand, r *comm.Request) error {
	switch random.IntN(9) {
	case 0:
		<-r.Done()
	case 1:
		for over := false; !over; {
			over, _ = r.Test()
		}
	case 2:
		_, err := comm.Requests{r, r}.WaitAny()
		return err
	case 3:
		other := make(chan error)
		go func() { other <- r.Wait() }()
		return errors.Join(r.Wait(), <-other)
	}
	return r.Wait()
}

// Goroutines start messages and collectives, and end them in every way, while a rank may abort or close.
func TestRandomStartedCalls(t *testing.T) {
	for seed := range uint64(long.Pick(8, 100)) {
		runStartedCalls(t, seed)
	}
}

func runStartedCalls(t *testing.T, seed uint64) {
	top := rand.New(rand.NewPCG(seed, 9))
	ranks, workers, ending := 2+top.IntN(3), 1+top.IntN(3), top.IntN(4)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	options := []comm.Option{comm.WithLogger(nil)}
	var links atomic.Uint64
	switch top.IntN(3) {
	case 0:
		options = append(options, comm.WithTransports(tcp.New()))
	case 1:
		options = append(options, comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link {
			return chokingLink{l, rand.New(rand.NewPCG(links.Add(1), seed))}
		})))
	}
	worlds, err := comm.Local(ctx, ranks, options...)
	require.NoError(t, err)
	dups := make([][]*comm.Comm, ranks)
	requireEachRank(t, worlds, func(c *comm.Comm) error {
		for range workers {
			d, err := c.Dup(ctx)
			if err != nil {
				return err
			}
			dups[c.Rank()] = append(dups[c.Rank()], d)
		}
		return nil
	})
	var all sync.WaitGroup
	var broken atomic.Bool
	for rank := range ranks {
		for w, c := range dups[rank] {
			all.Go(func() {
				err := startRandomCalls(ctx, t, c, seed*8+uint64(w), ending != 1)
				if err != nil && (!broken.Load() || ctx.Err() != nil) {
					t.Errorf("seed %d rank %d: %v", seed, rank, err)
				}
				if err != nil {
					c.Abort(err)
				}
			})
		}
	}
	if ending < 2 {
		time.Sleep(time.Duration(top.IntN(8000)) * time.Microsecond)
		broken.Store(true)
		victim := []*comm.Comm{worlds[0], dups[0][0]}[top.IntN(2)]
		if ending == 0 {
			victim.Abort(nil)
		} else {
			_ = victim.Close()
		}
	}
	all.Wait()
	onEachRank(worlds, (*comm.Comm).Close)
}

// startRandomCalls needs wildcards to be off if a rank will close, since they rightly go on waiting for the other ranks.
func startRandomCalls(ctx context.Context, t *testing.T, c *comm.Comm, seed uint64, wildcards bool) error {
	me, n := c.Rank(), c.Size()
	shape, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+me)))
	next, prev := (me+1)%n, (me+n-1)%n
	type pending struct {
		r     *comm.Request
		check func() bool
	}
	var open []pending
	var old []*comm.Request
	flush := func() error {
		if own.IntN(2) == 0 {
			own.Shuffle(len(open), func(i, j int) { open[i], open[j] = open[j], open[i] })
		}
		for _, p := range open {
			if err := finishSomehow(own, p.r); err != nil {
				return err
			}
			if !p.check() {
				t.Errorf("seed %d rank %d: wrong result", seed, me)
			}
			old = append(old, p.r)
		}
		open = nil
		return nil
	}
	kept := []int{0}
	prepared, err := c.Prepare(comm.AllReduce(kept, kept, op.Sum))
	if err != nil {
		return err
	}
	for i := range 80 {
		switch length := []int{1, 1, 5, 511, 512, 513, 3000, 40000}[shape.IntN(8)]; shape.IntN(6) {
		case 0, 1:
			in, out := make([]int, length), make([]int, length)
			out[length-1] = i
			from := prev
			if own.IntN(4) == 0 && wildcards {
				from = comm.AnyRank
			}
			check := func() bool { return in[length-1] == i }
			if own.IntN(3) == 0 {
				open = append(open, pending{c.Start(ctx, comm.Send(out, next, 0), comm.Recv(in, from, 0)), check})
				break
			}
			open = append(open, pending{c.Start(ctx, comm.Recv(in, from, 0)), check},
				pending{c.Start(ctx, comm.Send(out, next, 0)), func() bool { return true }})
		case 2, 3:
			var calls []comm.Call
			var bufs [][]int
			scan, want := shape.IntN(2) == 0, n*i
			if scan {
				want = (me + 1) * i
			}
			for range []int{1, 1, 2, 12}[shape.IntN(4)] {
				b := make([]int, length)
				b[length-1] = i
				bufs = append(bufs, b)
				if scan {
					calls = append(calls, comm.Scan(b, b, op.Sum))
				} else {
					calls = append(calls, comm.AllReduce(b, b, op.Sum))
				}
			}
			open = append(open, pending{c.Start(ctx, calls...), func() bool {
				for _, b := range bufs {
					if b[length-1] != want {
						return false
					}
				}
				return true
			}})
		case 4:
			short, cancel := context.WithCancel(ctx)
			r := c.Start(short, comm.Recv([]int{0}, prev, 5))
			cancel()
			if err := finishSomehow(own, r); err == nil {
				t.Errorf("seed %d: a cancelled receive succeeded", seed)
			} else if !errors.Is(err, context.Canceled) {
				return err
			}
		case 5:
			kept[0] = i
			short, cancel := context.WithCancel(ctx)
			open = append(open, pending{prepared.Start(short), func() bool { return kept[0] == n*i }})
			err := flush()
			cancel()
			if err != nil {
				return err
			}
		}
		if own.IntN(2) == 0 {
			if err := flush(); err != nil {
				return err
			}
		}
		if len(old) > 0 {
			if r := old[own.IntN(len(old))]; !isDone(r) || r.Wait() != nil {
				t.Errorf("seed %d: an old request changed", seed)
			}
		}
	}
	return flush()
}
