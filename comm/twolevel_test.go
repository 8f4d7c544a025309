package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/test/reference"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// Each rank's host, named by its first rank.
var (
	fourByFour  = []int32{0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12}
	fiveTwoOne  = []int32{0, 0, 0, 0, 0, 5, 5, 7}
	interleaved = []int32{0, 1, 2, 0, 1, 2, 0, 1}
)

// A border is a transport that counts the bytes which leave each host, headers and all.
type border struct {
	transport.Transport
	hosts []int32
	out   []atomic.Int64 // by host
}

func (b *border) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	inner, err := b.Transport.Listen(ctx, cfg)
	return borderEnd{inner, b, int(b.hosts[cfg.Rank])}, err
}

// take returns the bytes since it was last called: in all, and the most out of one host.
func (b *border) take() (all, most int) {
	for host := range b.out {
		n := int(b.out[host].Swap(0))
		all, most = all+n, max(most, n)
	}
	return all, most
}

type borderEnd struct {
	transport.Endpoint
	border *border
	host   int
}

func (e borderEnd) Addr() string { return strconv.Itoa(e.host) + " " + e.Endpoint.Addr() }

func (e borderEnd) Dial(ctx context.Context, addr string) (transport.Link, error) {
	name, addr, _ := strings.Cut(addr, " ")
	host, _ := strconv.Atoi(name)
	link, err := e.Endpoint.Dial(ctx, addr)
	if err != nil || host == e.host {
		return link, err
	}
	return borderLink{link, &e.border.out[e.host], &e.border.out[host]}, nil
}

// A borderLink counts both directions, since only the end that dials knows where the other is.
type borderLink struct {
	transport.Link
	sent, received *atomic.Int64
}

func (l borderLink) Write(head, body []byte) (int, error) {
	n, err := l.Link.Write(head, body)
	l.sent.Add(int64(n))
	return n, err
}

func (l borderLink) Read(p []byte) (int, error) {
	n, err := l.Link.Read(p)
	l.received.Add(int64(n))
	return n, err
}

func (l borderLink) Discard(n int) {
	l.received.Add(int64(n))
	l.Link.Discard(n)
}

func onHosts(t *testing.T, hosts []int32) (context.Context, []*comm.Comm, *border) {
	b := &border{Transport: inproc.New(), hosts: hosts, out: make([]atomic.Int64, len(hosts))}
	ctx, comms := local(t, len(hosts), comm.WithTransports(b))
	comm.PretendHosts(comms[0], hosts...)
	return ctx, comms, b
}

// requireOfEachRank runs f on a goroutine for each rank. A rank that fails takes the others with it.
func requireOfEachRank(t *testing.T, comms []*comm.Comm, f func(*comm.Comm) error) {
	t.Helper()
	require.NoError(t, errors.Join(onEachRank(comms, func(c *comm.Comm) error {
		err := f(c)
		if err != nil {
			c.Abort(err)
		}
		return err
	})...))
}

func TestCollectivesOnSeveralHostsMatchTheReference(t *testing.T) {
	for _, hosts := range [][]int32{fiveTwoOne, interleaved} {
		ctx, comms, _ := onHosts(t, hosts)
		requireOfEachRank(t, comms, func(c *comm.Comm) error { return reference.Sample(ctx, c, long.Pick(7, 1), 0, 1, 7, 300) })
	}
}

func TestLongTwoLevelCallsMatchTheReference(t *testing.T) {
	ctx, comms, _ := onHosts(t, []int32{0, 1, 0, 1, 0})
	requireOfEachRank(t, comms, func(c *comm.Comm) error {
		for turn, collective := range reference.Collectives() {
			if !slices.Contains(algo.For(collective), algo.TwoLevel) {
				continue
			}
			count := 1<<16 + 3 // a fragment of long blocks, and one of short ones
			if collective == "allreduce" && !testing.Short() {
				count = 1<<20 + 3 // the same, once an average has widened it
			}
			k := reference.Case{Collective: collective, Algorithm: algo.TwoLevel, Count: count, Root: turn % c.Size(), Salt: turn}
			for i, k := range k.Placements() {
				k.Op = []op.Op{op.Avg, op.Sum}[i%2]
				if err := k.Run(ctx, c, reference.Way(i)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func TestALongAllReduceSendsTheLeastBetweenHosts(t *testing.T) {
	n := long.Pick(2<<20, 16<<20)
	data := rowsOf[int32](len(fourByFour), n/4)
	for _, k := range []struct {
		hosts []int32
		h     int
	}{{fourByFour, 4}, {slices.Repeat([]int32{0, 1, 2, 3}, 4), 4}, {fiveTwoOne, 3}, {interleaved, 3}} {
		ctx, comms, border := onHosts(t, k.hosts)
		requireOfEachRank(t, comms, func(c *comm.Comm) error {
			own, ranks := data[c.Rank()], c.Size()
			for i := range own {
				own[i] = int32(i + c.Rank())
			}
			err := c.Do(ctx, comm.AllReduce(own, own, op.Sum))
			for i := 0; i < len(own) && err == nil; i++ {
				if want := int32(i*ranks + ranks*(ranks-1)/2); own[i] != want {
					return fmt.Errorf("element %d is %d, not %d", i, own[i], want)
				}
			}
			return err
		})
		all, most := border.take()
		t.Logf("%v: %d bytes between hosts, and at most %d out of one", k.hosts, all, most)
		assert.InEpsilon(t, 2*(k.h-1)*n, all, 0.01, k.hosts)
		assert.InEpsilon(t, 2*(k.h-1)*n/k.h, most, 0.01, k.hosts)
	}
}

func TestASubCommunicatorSendsTheLeastBetweenItsHosts(t *testing.T) {
	const ranks, hosts, count = 6, 3, 1 << 15
	ctx, world, border := onHosts(t, interleaved)
	comms := deriveAll(t, world, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, c.Rank()/ranks, -c.Rank()) })[:ranks]
	const parts = ranks / 3 * (count + (count+2)/3) // of a V call
	for collective, elements := range map[string]int{
		"allreduce": 2 * count, "reduce": count, "broadcast": count, "allgather": ranks * count, "reducescatter": ranks * count,
		"allgatherv": parts, "reducescatterv": parts,
	} {
		k := reference.Case{Collective: collective, Count: count, Op: op.Sum, Root: 4}
		border.take()
		requireOfEachRank(t, comms, func(c *comm.Comm) error { return k.Run(ctx, c, reference.Blocking) })
		all, _ := border.take()
		assert.InEpsilon(t, (hosts-1)*elements*4, all, 0.01, collective)
	}
}

func TestAFunctionKeepsRankOrderOnSeveralHosts(t *testing.T) {
	for _, hosts := range [][]int32{{0, 0, 0, 3, 3, 5, 5}, interleaved[:7]} {
		ctx, comms, _ := onHosts(t, hosts)
		for _, count := range []int{1, 1 << 16} { // the second has lanes and pipelines
			all, onRoot := rowsOf[int](7, count), make([]int, count)
			requireOfEachRank(t, comms, func(c *comm.Comm) error {
				digits := slices.Repeat([]int{c.Rank() + 1}, count)
				return c.Do(ctx, comm.AllReduce(all[c.Rank()], digits, concatenation), comm.Reduce(onRoot, digits, concatenation, 4))
			})
			for _, got := range append(all, onRoot) {
				assert.Equal(t, []int{1234567}, slices.Compact(got), hosts)
			}
		}
	}
}

func TestRanksOnSeveralHostsFindThatTheyDisagree(t *testing.T) {
	for name, call := range map[string]func(odd bool) comm.Call{
		"length": func(odd bool) comm.Call {
			data := make([]int32, map[bool]int{false: 1 << 18, true: 1}[odd])
			return comm.AllReduce(data, data, op.Sum)
		},
		"algorithm": func(odd bool) comm.Call {
			return comm.Barrier().Using(map[bool]algo.Algorithm{false: algo.TwoLevel, true: algo.Binomial}[odd])
		},
	} {
		runInVirtualTime(t, name, func(t *testing.T) {
			ctx, comms, _ := onHosts(t, interleaved)
			for _, err := range onAll(ctx, comms, func(rank int) comm.Call { return call(rank == 4) }) {
				assert.ErrorIs(t, err, comm.ErrMismatch)
			}
		})
	}
}
