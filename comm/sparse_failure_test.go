package comm_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
)

func TestSparseMistakesAreExplained(t *testing.T) {
	ctx, comms := local(t, 3)
	inbox, one, two := new(comm.Inbox[int]), [][]int{{1}}, [][]int{{1}, {2}}
	valid := inbox.Exchange([]int{0}, one)
	reduce := func(to []int, parts [][]int, o op.Op) comm.Call {
		return comm.SparseReduceScatter([]int{0}, nil, to, parts, o)
	}
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"rank 2 is listed twice, as to[0] and to[2]":        inbox.Exchange([]int{2, 0, 2}, [][]int{{}, {}, {}}),
		"rank 1 is listed twice, as to[0] and to[1]":        reduce([]int{1, 1}, two, op.Sum),
		"to[1] is 3, and there is no such rank":             inbox.Exchange([]int{0, 3}, two),
		"to[0] is -1, and there is no such rank":            reduce([]int{-1}, one, op.Sum),
		"to[0] is NoRank or AnyRank":                        inbox.Exchange([]int{comm.NoRank}, one),
		"there are 1 destinations and 2 parts":              inbox.Exchange([]int{0}, two),
		"bruck,radix=1: radix must be at least 2":           valid.Using(algo.Bruck.Radix(1)),
		"bruckinline,radix=-5: radix must be at least 2":    valid.Using(algo.BruckInline.Radix(-5)),
		"bruck,radix=0: radix must be at least 2":           reduce(nil, nil, op.Sum).Using(algo.Bruck.Radix(0)),
		"ring has no sparse exchange; choose from [bruck ":  valid.Using(algo.Ring),
		"and does no sparse reducescatter":                  reduce(nil, nil, op.Sum).Using(algo.NBX),
		"nbx is a protocol of sparse exchange":              comm.Barrier().Using(algo.NBX),
		"the part for rank 2 has 2 elements, and dst has 1": reduce([]int{2}, [][]int{{1, 2}}, op.Sum),
		"replace is only for":                               reduce(nil, nil, op.Replace),
		"noop is only for":                                  comm.AllReduce([]int{0}, []int{0}, op.NoOp),
		"the Inbox is nil":                                  (*comm.Inbox[int])(nil).Exchange(nil, nil),
		"holds a pointer":                                   new(comm.Inbox[string]).Exchange(nil, nil),
		"remove Into":                                       valid.Into(layout.Of[int]()),
		"Cyclic":                                            reduce(nil, nil, op.Sum).Cyclic(1, 0),
	})
	requireRefused(ctx, t, comms, "overlap", func(int) []comm.Call { return []comm.Call{valid, valid} })
	flag := new(bool)
	requireRefused(ctx, t, comms, "overlap", func(int) []comm.Call {
		return []comm.Call{comm.SparseReduceScatter([]int{0}, flag, nil, nil, op.Sum), comm.SparseReduceScatter([]int{0}, flag, nil, nil, op.Sum)}
	})
}

func TestOneRanksBadDestinationHangsNoPeer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		for want, mistake := range map[string]comm.Call{
			"listed twice":  new(comm.Inbox[int]).Exchange([]int{1, 1}, [][]int{{}, {}}).Using(protocol),
			"no such rank":  new(comm.Inbox[int]).Exchange([]int{4}, [][]int{{}}).Using(protocol),
			"be at least 2": new(comm.Inbox[int]).Exchange(nil, nil).Using(algo.Bruck.Radix(1)),
		} {
			ctx, comms := local(t, 4)
			for rank, err := range onAll(ctx, comms, func(rank int) comm.Call {
				if rank == 2 {
					return mistake
				}
				return new(comm.Inbox[int]).Exchange([]int{2}, [][]int{{1}}).Using(protocol)
			}) {
				if rank == 2 {
					requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
				} else {
					requireError(t, err, comm.ErrAborted, 2, want, "sparse exchange")
				}
			}
		}
	})
}

func TestRanksThatDisagreeOnASparseCallAreTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to, parts := []int{1}, [][]int32{{1}}
		calls := []func() comm.Call{
			func() comm.Call { return comm.AllToAll(make([]uint64, 3), make([]uint64, 3)).Using(algo.Pairwise) },
			func() comm.Call { return comm.SparseReduceScatter([]int32{0}, nil, to, parts, op.Sum) },
			func() comm.Call { return comm.SparseReduceScatter([]int32{0}, nil, to, parts, op.Max) },
			func() comm.Call { return comm.SparseReduceScatter([]int32{0, 0}, nil, nil, nil, op.Sum) },
			func() comm.Call { return new(comm.Inbox[int32]).Exchange(to, parts).Using(algo.Bruck.Radix(3)) },
		}
		for _, protocol := range algo.For("sparse") {
			calls = append(calls,
				func() comm.Call { return new(comm.Inbox[int32]).Exchange(to, parts).Using(protocol) },
				func() comm.Call { return new(comm.Inbox[float32]).Exchange(nil, nil).Using(protocol) })
		}
		for i, odd := range calls {
			for j, usual := range calls[:i] {
				ctx, comms := local(t, 3)
				for _, err := range onAll(ctx, comms, func(rank int) comm.Call {
					if rank == (i+j)%3 {
						return odd()
					}
					return usual()
				}) {
					require.ErrorIs(t, err, comm.ErrMismatch, "calls %d and %d", i, j)
				}
			}
		}
	})
}

func TestAnExchangeEndsWhenARankNeverJoinsIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		synctest.Test(t, func(t *testing.T) {
			exchange := func(ctx context.Context, c *comm.Comm) *comm.Request {
				return c.Start(ctx, new(comm.Inbox[int]).Exchange([]int{2}, [][]int{make([]int, 100_000)}).Using(protocol))
			}
			ctx, world := local(t, 3)
			derived := dupAll(ctx, t, world)
			deadline, pass := context.WithCancel(ctx)
			first, second := exchange(ctx, derived[0]), exchange(expiring{deadline}, derived[1])
			pass()
			require.ErrorIs(t, second.Wait(), context.DeadlineExceeded)
			requireError(t, first.Wait(), comm.ErrAborted, 2, "rank 1 gave up its sparse exchange, as rank 2 had not arrived")
			requireUsable(ctx, t, world)

			for _, comms := range [][]*comm.Comm{dupAll(ctx, t, world), world} {
				first, second = exchange(ctx, comms[0]), exchange(ctx, comms[1])
				require.NoError(t, comms[2].Close())
				requireError(t, first.Wait(), comm.ErrPeerLost, 2, "closed its communicator")
				requireError(t, second.Wait(), comm.ErrPeerLost, 2, "sparse exchange")
			}
		})
	})
}

func TestACutLinkGivesAnErrorAndNeverAWrongExchange(t *testing.T) {
	protocols := algo.For("sparse")
	eachSeed(t, 12, func(t *testing.T, seed uint64, ranks int, links transport.Transport) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		comms, err := comm.Local(ctx, ranks, comm.WithTransports(linktest.Choppy(links, seed, 1000+int(seed)*777)))
		require.NoError(t, err)
		errs := make(chan error)
		for _, c := range comms {
			go func() {
				p := pattern{seed: seed, ranks: ranks, lengths: []int{0, 1, 100}}
				errs <- p.run(ctx, c, protocols[seed%uint64(len(protocols))], 1000, func() {})
			}()
		}
		for range comms {
			require.ErrorIs(t, <-errs, comm.ErrPeerLost)
		}
		for _, c := range comms {
			err = errors.Join(err, c.Close())
		}
		require.NoError(t, err)
	})
}

func TestPacketsBeyondTheHostsMemoryAreAnError(t *testing.T) {
	const ranks = 256
	ctx, comms := local(t, ranks)
	var to []int
	for rank := range ranks {
		to = append(to, rank)
	}
	parts := slices.Repeat([][]byte{make([]byte, sys.Memory()/(ranks-2))}, ranks)
	err := comms[0].Do(ctx, new(comm.Inbox[byte]).Exchange(to, parts).Using(algo.BruckInline.Radix(ranks)))
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "send less at a time")
}
