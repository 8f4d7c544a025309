package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

func TestExchangeGivesTheKnownValues(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		ctx, comms := local(t, 4)
		inboxes := make([]comm.Inbox[int], 4)
		runTogether(ctx, t, comms, func(r int) comm.Call {
			part := []int{r + 100, r + 1000}
			return inboxes[r].Exchange([]int{(r + 3) % 4, (r + 2) % 4}, [][]int{part, part}).Using(protocol)
		})
		assert.Equal(t, comm.Inbox[int]{
			Sources: []int{1, 2}, Parts: [][]int{{101, 1001}, {102, 1002}}, Data: []int{101, 1001, 102, 1002},
		}, inboxes[0])
	})
}

func TestManyRoundsStayApart(t *testing.T) {
	rounds := long.Pick(200, 10_000)
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		t.Parallel()
		p := pattern{seed: 1, ranks: 5, lengths: []int{0, 0, 1, 3, 64, 65}}
		commtest.Run(t, p.ranks, func(ctx context.Context, c *comm.Comm) error {
			delays := rand.New(rand.NewPCG(2, uint64(c.Rank())))
			return p.run(ctx, c, protocol, rounds, func() {
				switch n := delays.IntN(1000); {
				case n == 0:
					time.Sleep(3 * time.Millisecond) // long enough for the others to fall asleep
				case n < 100:
					for range n {
						runtime.Gosched()
					}
				}
			})
		})
	})
}

func TestExchangeAtEveryRankCountAndDegree(t *testing.T) {
	protocols := algo.For("sparse")
	for _, radix := range []int{3, 4, 7, math.MaxInt} {
		protocols = append(protocols, algo.Bruck.Radix(radix), algo.BruckInline.Radix(radix), algo.NBX.Radix(radix), algo.ByAccumulate.Radix(radix))
	}
	for _, ranks := range long.Pick([]int{1, 2, 3, 4, 5, 8, 10}, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 17, 28}) {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) (err error) {
			for i := 0; i < len(protocols) && err == nil; i++ {
				err = pattern{seed: uint64(i), ranks: ranks, lengths: []int{0, 1, 64, 65}}.run(ctx, c, protocols[i], 2, func() {})
			}
			return err
		})
	}
}

func TestExchangeOfLongMessagesOverUnsteadyLinks(t *testing.T) {
	protocols := algo.For("sparse")
	eachSeed(t, long.Pick[uint64](12, 36), func(t *testing.T, seed uint64, ranks int, links transport.Transport) {
		p := pattern{seed: seed, ranks: ranks, lengths: []int{0, 1, 65, 1000, 32 << 10, 32<<10 + 1, 140_000}}
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			return p.run(ctx, c, protocols[seed%uint64(len(protocols))], 3, func() {})
		}, comm.WithTransports(linktest.Choppy(links, seed, 0)))
	})
}

func TestExchangesInFlightTogetherKeepTheirOwnMessages(t *testing.T) {
	protocols := algo.For("sparse")
	p := pattern{seed: 3, ranks: 6, lengths: []int{0, 2, 100, 40_000}}
	commtest.Run(t, p.ranks, func(ctx context.Context, c *comm.Comm) error {
		var stray comm.Inbox[uint64]
		listening := c.Start(ctx, stray.Recv(comm.AnyRank, comm.AnyTag))
		inboxes, total := make([]comm.Inbox[uint64], 3*len(protocols)), []int{1}
		requests := comm.Requests{c.Start(ctx, comm.AllReduce(total, total, op.Sum))}
		for round := range inboxes {
			requests = append(requests, c.Start(ctx, p.call(&inboxes[round], round, c.Rank()).Using(protocols[round%len(protocols)])))
		}
		err := errors.Join(requests.WaitAll(), c.Do(ctx, comm.Send([]uint64{7}, c.Rank(), 0)), listening.Wait())
		err = errors.Join(err, c.Do(ctx, comm.Barrier())) // a receive from any rank fails once all others have closed
		for round := range inboxes {
			err = errors.Join(err, p.check(&inboxes[round], round, c.Rank()))
		}
		assert.Equal(t, []int{p.ranks}, total)
		assert.Equal(t, comm.Inbox[uint64]{Data: []uint64{7}, Parts: [][]uint64{{7}}, Sources: []int{c.Rank()}}, stray)
		return err
	})
}

func TestExchangeOnSubCommunicators(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		commtest.Run(t, 7, func(ctx context.Context, c *comm.Comm) error {
			half, err := c.Split(ctx, c.Rank()%2, -c.Rank())
			if err != nil {
				return err
			}
			p := pattern{seed: uint64(c.Rank() % 2), ranks: half.Size(), lengths: []int{0, 1, 100}}
			return errors.Join(p.run(ctx, half, protocol, 20, func() {}), half.Close())
		})
	})
}

func TestExchangeGoesOnWhenUnreceivedMessagesHaveUsedAllCredit(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		const sends = 8
		p := pattern{seed: 4, ranks: 3, lengths: []int{0, 1, 20_000}}
		commtest.Run(t, p.ranks, func(ctx context.Context, c *comm.Comm) error {
			var pending comm.Requests
			buf := make([]byte, 256<<10-192) // eight of them cost a sender's whole room
			for range sends {
				pending = append(pending, c.Start(ctx, comm.Send(buf, (c.Rank()+1)%3, 0)))
			}
			err := p.run(ctx, c, protocol, 10, func() {})
			for i := 0; i < sends && err == nil; i++ {
				err = c.Do(ctx, comm.Recv(make([]byte, len(buf)), (c.Rank()+2)%3, 0))
			}
			return errors.Join(err, pending.WaitAll())
		})
	})
}

func TestAnInboxCanBeSentBackWhereItCameFrom(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
			var inbox comm.Inbox[uint64]
			to := []int{0, 1, 2, 3}[:c.Rank()+1]
			var parts [][]uint64
			for _, rank := range to {
				parts = append(parts, stamped(0, c.Rank(), rank, 50_000*(rank%2)+1))
			}
			err := errors.Join(c.Do(ctx, inbox.Exchange(to, parts).Using(protocol)),
				c.Do(ctx, inbox.Exchange(inbox.Sources, inbox.Parts).Using(protocol)))
			assert.Equal(t, to, inbox.Sources)
			assert.Equal(t, parts, inbox.Parts)
			return err
		})
	})
}

func TestExchangeReusesTheInboxUnlessItIsKept(t *testing.T) {
	ctx, comms := local(t, 1)
	var inbox comm.Inbox[int]
	exchange := func(values ...int) { require.NoError(t, comms[0].Do(ctx, inbox.Exchange([]int{0}, [][]int{values}))) }
	exchange(1, 2, 3)
	first := &inbox.Data[0]
	exchange(4, 5)
	assert.Same(t, first, &inbox.Data[0])

	kept := inbox
	inbox.Data = nil
	require.NoError(t, comms[0].Do(ctx, inbox.Exchange(nil, nil)))
	assert.Empty(t, inbox.Sources)
	exchange(6)
	assert.Equal(t, comm.Inbox[int]{Data: []int{4, 5}, Parts: [][]int{{4, 5}}, Sources: []int{0}}, kept)
}

func TestExchangeTakesLayoutsAndSyncModes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		ctx, comms := local(t, 3)
		inboxes := make([]comm.Inbox[int32], 3)
		runTogether(ctx, t, comms, func(r int) comm.Call {
			own := []int32{int32(r), -1, int32(r + 10)}
			return inboxes[r].Exchange([]int{0}, [][]int32{own}).
				From(layout.Vector(2, 1, 2, layout.Of[int32]())).Sync(comm.AllSync, comm.AllSync).Using(protocol)
		})
		assert.Equal(t, [][]int32{{0, 10}, {1, 11}, {2, 12}}, inboxes[0].Parts)
		assert.Empty(t, inboxes[1].Sources)
	})
}

func TestAPreparedExchangeReadsItsPartsAfreshAndAllocatesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector empties pools")
	}
	eachProtocol(t, func(t *testing.T, protocol algo.Algorithm) {
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
			var inbox comm.Inbox[int]
			to, part := []int{(c.Rank() + 1) % 3, c.Rank()}, make([]int, 100)
			prepared, err := c.Prepare(inbox.Exchange(to, [][]int{part, part[:1]}).Using(protocol))
			to[0] = -1
			assertNoAllocation(ctx, t, c, func() {
				part[0]++
				if err == nil {
					err = prepared.Do(ctx)
				}
				if err == nil && (len(inbox.Data) != 101 || inbox.Data[0] != part[0]) {
					err = fmt.Errorf("run %d gave %v", part[0], inbox.Data)
				}
			})
			return err
		})
	})
}

func TestEveryInboxCallListsItsSources(t *testing.T) {
	ctx, comms := local(t, 3)
	inboxes, parts := make([]comm.Inbox[int], 3), [][]int{{1}, {}, {3}}
	for name, test := range map[string]struct {
		call func(*comm.Inbox[int]) comm.Call
		want []int
	}{
		"broadcast": {func(in *comm.Inbox[int]) comm.Call { return in.Broadcast(parts[0], 2) }, []int{2}},
		"scatter":   {func(in *comm.Inbox[int]) comm.Call { return in.Scatter(parts, 1) }, []int{1}},
		"gather":    {func(in *comm.Inbox[int]) comm.Call { return in.Gather(nil, 0) }, []int{0, 1, 2}},
		"alltoall":  {func(in *comm.Inbox[int]) comm.Call { return in.AllToAll(parts) }, []int{0, 1, 2}},
		"null rank": {func(in *comm.Inbox[int]) comm.Call { return in.Recv(comm.NoRank, 0) }, []int{}},
	} {
		runTogether(ctx, t, comms, func(r int) comm.Call { return test.call(&inboxes[r]) })
		assert.Equal(t, test.want, append([]int{}, inboxes[0].Sources...), name)
	}
}
