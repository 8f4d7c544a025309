package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// checkEvery is how often the ranks exchange their progress while they set NCCL up.
const checkEvery = 50 * time.Millisecond

func (s *commState) connectNCCL(ex *execution, all []capabilities) (reason string, err error) {
	reason = firstError(all, func(c capabilities) errorText { return c.NoNCCL })
	if reason != "" {
		return reason, nil
	}
	owners := map[[16]byte]int{}
	for rank, c := range all {
		if other, shared := owners[c.Identity]; shared {
			return fmt.Sprintf("ranks %d and %d share a GPU", other, rank), nil
		}
		owners[c.Identity] = rank
	}
	d := ex.device
	var id cuda.ID
	library, own := d.GPU.NCCL()
	if own == nil {
		s.workspace, own = d.newWorkspace(ex.Group, false)
	}
	if own == nil && ex.Rank == 0 {
		id, own = library.NewID()
	}
	if reason, err = shareError(ex, own); reason != "" || err != nil {
		return reason, err
	}
	if err := ex.Do(call.Call{Collective: sched.Broadcast, Elem: element.Byte, Dst: id[:]}); err != nil {
		return "", err
	}
	f := &nccl{workspace: s.workspace, rank: ex.Rank, turn: turnOn(d.GPU), thread: d.newThread()}
	s.fabric = f
	err = f.alone(ex, func() (err error) {
		reason, err = f.setUp(ex, "joining", d.JoinWithin, func(ctx context.Context) error { return f.join(ctx, library, id) })
		if reason == "" && err == nil {
			reason, err = f.setUp(ex, "a trial of the path", d.TrialWithin, f.trial)
		}
		if reason != "" || err != nil {
			f.end(f.abort)
		}
		return err
	})
	if reason != "" || err != nil {
		return reason, err
	}
	return shareError(ex, inTrial(cmp.Or(f.checkResult(0, f.ranks), f.checkFold(f.neighbour(-1), 1))))
}

func (f *nccl) join(ctx context.Context, library cuda.NCCL, id cuda.ID) (err error) {
	if f.comm, err = library.Join(id, f.rank, f.ranks); err != nil {
		return err
	}
	return poll(ctx, f.comm.Poll)
}

func (f *nccl) neighbour(distance int) int { return (f.rank + f.ranks + distance) % f.ranks }

// trial uses both kinds of NCCL's connections, which it makes only when they are first needed: those of its transfers, and those
// of its collectives. It sends to one rank only, since a connection to each would cost memory that many programs never need.
func (f *nccl) trial(ctx context.Context) error {
	own, stream := pointerTo(f.sampleIn(f.memory, f.ranks)), f.queue.stream
	send := []cuda.Transfer{{At: own, Bytes: slotAlign, Peer: f.neighbour(1)}}
	receive := []cuda.Transfer{{At: pointerTo(f.memory), Bytes: slotAlign, Peer: f.neighbour(-1)}}
	if err := f.await(ctx, func() error { return f.comm.Exchange(send, receive, stream) }); err != nil {
		return err
	}
	sum := cuda.Reduction{Dst: own, Src: own, Count: sampleLength, Type: cuda.Float32, Op: cuda.Sum}
	return f.await(ctx, func() error { return f.comm.AllReduce(sum, stream) })
}

// setUp runs a step on NCCL's thread, and returns when all ranks have done it or one has failed. NCCL itself may never
// tell the others of a failure. The step may still be running then, or stuck in NCCL.
func (f *nccl) setUp(ex *execution, name string, within time.Duration, step func(context.Context) error) (reason string, err error) {
	type progress struct {
		Done   bool
		Failed errorText
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	result := f.thread.start(func() error { return step(ctx) })
	var own progress
	for start := time.Now(); ; {
		if !own.Done {
			select {
			case err := <-result:
				own.Done = true
				if err != nil {
					own.Failed = errorTextOf(fmt.Errorf("%s failed: %w", name, err))
				}
			case <-time.After(checkEvery):
				if time.Since(start) > within {
					own.Failed = errorTextOf(fmt.Errorf("%s has not ended in %v; see why with NCCL_DEBUG=INFO", name, within))
				}
			}
		}
		all, err := allGather(ex, own)
		reason = firstError(all, func(p progress) errorText { return p.Failed })
		if err != nil || reason != "" || !slices.ContainsFunc(all, func(p progress) bool { return !p.Done }) {
			return reason, err
		}
	}
}
