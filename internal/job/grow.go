package job

import (
	"bytes"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/sched"
)

// A job grows by forming a larger one beside itself, in which each process is a new [Rank]. The old ranks then agree, in the old job,
// on which of the two goes on, and close the other. Until all of them have entered the new job's first barrier, a newcomer
// takes no part in a recovery. So the newcomers never help a side of a partition to a quorum while the old job may go on.

// growWithin bounds the forming of the larger job, and so the time for which a newcomer that has stopped holds up the ranks.
const growWithin = 10 * time.Second

// An offer tells the ranks of the larger job that one of them has arranged.
type offer struct {
	Nonce   []byte
	Size    int
	Address string `json:",omitempty"` // of the service, if a rank hosts it
}

// maxOffer has room for the longest host name.
const maxOffer = 512

// Expects reports whether this rank knows of a newcomer that is waiting.
func (g *Generation) Expects() bool { return g.cannotRecover == nil && g.keepDoor().count() > 0 }

// Grow admits the newcomers that are waiting at one service, and returns the generation that goes on. That is g if there are none,
// if they fail to join, and after an error. patience is as for Shrink.
func (g *Generation) Grow(ctx context.Context, patience time.Duration) (*Generation, *call.Fault) {
	failure := func(err error) *call.Fault { return &call.Fault{Op: "grow", Peer: call.NoPeer, Err: err} }
	if g.cannotRecover != nil {
		return g, failure(g.cannotRecover)
	}
	timely, cancel := timed.Limit(ctx, patience)
	defer cancel()
	o, fault := g.shareOffer(timely)
	if fault != nil || o.Size <= g.engine.Size {
		return g, fault
	}
	next, err := g.joinLarger(ctx, o)
	var joined uint64
	if err == nil {
		joined = 1
	} else if g.engine.Rank == 0 && ctx.Err() == nil && g.World().Err() == nil {
		g.engine.Log.Warn("the job goes on without newcomers that could not join", zap.Error(err))
	}
	if patience > 0 {
		timely, cancel = context.WithTimeout(ctx, growWithin+patience) // other ranks may still be joining
		defer cancel()
	}
	if joined, err = g.Agree(ctx, timely, joined, patience); err != nil || joined == 0 {
		if next != nil {
			_ = next.World().Close() // nothing has used it
		}
		if err != nil {
			return g, failure(err)
		}
		return g, g.World().Err()
	}
	if door := g.rank.door.Swap(nil); door != nil { // it may be hosting the new job's service
		next.rank.door.Swap(door).close(ctx, serviceUsers{})
	}
	g.Discard()
	_ = g.World().Close()            // calls that it cuts short say so themselves
	_ = next.barrier(timely, "grow") // the next call reports a failure, which Shrink can mend
	return next, nil
}

// shareOffer has the lowest rank that knows of newcomers invite them. The size is 0 if there are none.
func (g *Generation) shareOffer(ctx context.Context) (o offer, fault *call.Fault) {
	own, size := g.engine.Rank, g.engine.Size
	root := size
	if g.Expects() {
		root = own
	}
	lowest, fault := g.allReduce(ctx, "grow", kernel.Min, uint64(root))
	if root = int(lowest); fault != nil || root == size {
		return o, fault
	}
	encoded := make([]byte, 2+maxOffer)
	if door := g.rank.door.Load(); root == own && door != nil {
		id := *door.id.Load()
		within, cancel := new(heartbeat.Listener).WithLimit(ctx, growWithin)
		defer cancel()
		o.Nonce, o.Size, _ = control.Admit(within, id, size) // the newcomers of a service that fails look for another
		if g.rank.opts.Entrance.Hosted {
			o.Address = id.Address()
		}
		copy(encoded, control.EncodeFrame(o))
	}
	fault = g.World().Do(ctx, []call.Call{{Collective: sched.Broadcast, Peer: root, Elem: element.Byte, Dst: encoded, Extra: &call.Extra{Name: "grow"}}}, nil)
	if fault == nil && control.ReadFrame(bytes.NewReader(encoded), &o, maxOffer) != nil {
		o = offer{}
	}
	return o, fault
}

func (g *Generation) joinLarger(ctx context.Context, o offer) (_ *Generation, err error) {
	e := g.rank.opts.Entrance
	if len(e.IDs) == 0 || e.Hosted != (o.Address != "") {
		return nil, errors.New("the ranks differ in their join address; give all the same one")
	}
	id := e.IDs[0].Next(o.Nonce)
	if e.Hosted {
		if id, err = id.Via(o.Address); err != nil {
			return nil, err
		}
	}
	ctx, cancel := new(heartbeat.Listener).WithLimit(ctx, growWithin)
	defer cancel()
	go func() {
		select {
		case <-g.World().Done(): // some rank is not coming
			cancel()
		case <-ctx.Done():
		}
	}()
	return NewRank(ctx, g.rank.opts).joinGrown(ctx, id, g.engine.Rank, o.Size)
}

// joinGrown is Join for a job that has grown, which must be able to recover from the loss of a newcomer.
func (r *Rank) joinGrown(ctx context.Context, id control.ID, number, size int) (*Generation, error) {
	g, err := r.Join(ctx, id, number, size)
	if err != nil {
		return g, err
	}
	if g.cannotRecover != nil {
		_ = g.World().Close() // nothing has used it
		return nil, g.cannotRecover
	}
	g.Grown = true
	return g, nil
}
