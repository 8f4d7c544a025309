package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/tcp"
)

func engineOf(c *comm.Comm) *engine.Engine {
	return (*engine.Comm)(reflect.ValueOf(c).Elem().FieldByName("inner").UnsafePointer()).Engine()
}

func startJob(ctx context.Context, t *testing.T, ranks int, withService bool, links transport.Transport) (comms []*comm.Comm) {
	if !withService {
		comms, err := comm.Local(ctx, ranks, comm.WithTransports(links))
		require.NoError(t, err)
		return comms
	}
	service, err := bootstrap.Listen("")
	require.NoError(t, err)
	t.Cleanup(func() { _ = service.Close() })
	id, err := service.NewID()
	require.NoError(t, err)
	var joinings []*comm.Joining
	for rank := range ranks {
		joinings = append(joinings, comm.StartJoin(ctx, id, rank, ranks, comm.WithTransports(links)))
	}
	for _, j := range joinings {
		c, err := j.Wait()
		require.NoError(t, err)
		comms = append(comms, c)
	}
	return comms
}

// runAndAudit runs f on every rank, and then checks that the engines come to hold nothing of it.
func runAndAudit(t *testing.T, ranks int, withService bool, links transport.Transport, f func(context.Context, *comm.Comm) error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	comms := startJob(ctx, t, ranks, withService, links)
	var running errgroup.Group
	for _, c := range comms {
		defer func() { assert.NoError(t, c.Close()) }()
		running.Go(func() error {
			err := f(ctx, c)
			if err != nil {
				c.Abort(err)
			}
			return err
		})
	}
	require.NoError(t, running.Wait())
	for left := leftovers(comms); left != nil; left = leftovers(comms) {
		require.NoError(t, ctx.Err(), "%q", left)
		runtime.Gosched()
	}
}

func leftovers(comms []*comm.Comm) (list []string) {
	for _, c := range comms {
		for _, what := range engineOf(c).Leftovers() {
			list = append(list, fmt.Sprintf("rank %d has %s", c.Rank(), what))
		}
		for _, peer := range comms {
			if n := engineOf(c).MissingCredit(engineOf(peer)); n != 0 {
				list = append(list, fmt.Sprintf("rank %d misses %d of its credit with rank %d", c.Rank(), n, peer.Rank()))
			}
		}
	}
	return list
}

const longest = 1200 << 10 // more than one frame

// A traffic is calls in progress. Each checks its data if it succeeds, and overwrites its buffer as soon as it is over.
type traffic struct {
	*comm.Comm
	errgroup.Group
	tolerated func(error) bool
}

func (x *traffic) start(ctx context.Context, call comm.Call, buf []byte, want byte) {
	request := x.Start(ctx, call)
	x.Go(func() error {
		defer clear(buf)
		switch err := request.Wait(); {
		case err == nil && bytes.Count(buf, []byte{want}) != len(buf):
			return fmt.Errorf("wrong data in %d bytes on rank %d", len(buf), x.Rank())
		case err != nil && !x.tolerated(err):
			return err
		}
		return nil
	})
}

// add starts this rank's part in one exchange, which all ranks draw alike from shared.
func (x *traffic) add(ctx context.Context, shared *rand.Rand, tag int, mayBeUnasked bool) {
	length := shared.IntN([]int{10, 5000, 256 << 10, 256 << 10, longest}[shared.IntN(5)])
	from, to, fill := shared.IntN(x.Size()), shared.IntN(x.Size()), byte(1+shared.IntN(20))
	mode, way := comm.SendMode(shared.IntN(4)), shared.IntN(8)
	if way == 0 {
		buf := bytes.Repeat([]byte{fill}, length)
		x.start(ctx, comm.AllReduce(buf, buf, op.Sum), buf, fill*byte(x.Size()))
		return
	}
	if way == 1 && mayBeUnasked {
		// Enough to use up the credit that all communicators share.
		for i := 0; i < 12 && x.Rank() == from; i++ {
			buf := bytes.Repeat([]byte{fill}, 200<<10)
			x.start(ctx, comm.Send(buf, to, tag), buf, fill)
		}
		return
	}
	if x.Rank() == from {
		buf := bytes.Repeat([]byte{fill}, length)
		x.start(ctx, comm.Send(buf, to, tag).Mode(mode), buf, fill)
	}
	if x.Rank() == to && (way != 2 || !mayBeUnasked) {
		buf := make([]byte, length)
		x.start(ctx, comm.Recv(buf, []int{from, comm.AnyRank}[way%2], tag), buf, fill)
	}
}

func ofAnEndedCommunicator(err error) bool {
	return errors.Is(err, comm.ErrAborted) || errors.Is(err, comm.ErrPeerLost) || errors.Is(err, comm.ErrClosed)
}

// endACommunicatorAmidTraffic ends one communicator at a random moment, while its sibling's calls share the links and must all succeed.
func endACommunicatorAmidTraffic(ctx context.Context, world *comm.Comm, seed uint64) error {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1+uint64(world.Rank())))
	doomed := &traffic{tolerated: ofAnEndedCommunicator}
	sibling := &traffic{tolerated: func(error) bool { return false }}
	for _, x := range []*traffic{doomed, sibling} {
		var err error
		if x.Comm, err = world.Split(ctx, 0, own.Int()); err != nil {
			return err
		}
		if err = x.SetSendBuffer(ctx, 1<<30); err != nil && !x.tolerated(err) {
			return err
		}
	}
	const exchanges = 12
	first, moment, how := shared.IntN(world.Size()), shared.IntN(exchanges), shared.IntN(3)
	for tag := range exchanges {
		doomed.add(ctx, shared, tag, true)
		sibling.add(ctx, shared, tag, false)
		if own.IntN(3) == 0 {
			runtime.Gosched()
		}
		if tag == moment && (world.Rank() == first || how == 2) {
			if how == 0 {
				doomed.Abort(nil)
			} else {
				_ = doomed.Finalize(ended(ctx)) // a Close that does not wait for buffered sends
			}
		}
	}
	err := errors.Join(sibling.Wait(), sibling.Finalize(ctx), world.Do(ctx, comm.Barrier()))
	_ = doomed.Finalize(ended(ctx))
	return errors.Join(err, doomed.Wait())
}

func ended(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

func TestACommunicatorEndsAloneAtAnyMoment(t *testing.T) {
	seeds := long.Pick[uint64](4, 12)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			links := []transport.Transport{linktest.Choppy(inproc.New(), seed, 0), inproc.New(), linktest.Choppy(tcp.New(), seed, 0)}[seed%3]
			runAndAudit(t, 2+int(seed/2%4), seed%2 == 1, links, func(ctx context.Context, world *comm.Comm) error {
				var err error
				for round := uint64(0); round < 10 && err == nil; round++ {
					err = endACommunicatorAmidTraffic(ctx, world, seed<<16+round)
				}
				return err
			})
		})
	}
}

func TestThousandsOfCommunicatorsLeaveNothingBehind(t *testing.T) {
	rounds := long.Pick(200, 2000)
	for _, withService := range []bool{false, true} {
		runAndAudit(t, 4, withService, inproc.New(), func(ctx context.Context, world *comm.Comm) error {
			unasked := slices.Repeat([]byte{1}, 4096)
			for range rounds {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				if err = c.Do(ctx, comm.Send(unasked, (c.Rank()+1)%c.Size(), 0)); errors.Is(err, comm.ErrPeerLost) {
					err = nil // it has closed already
				}
				if err = errors.Join(err, c.Close()); err != nil {
					return err
				}
			}
			return nil
		})
	}
}
