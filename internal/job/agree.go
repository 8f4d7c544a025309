package job

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// An agreement takes two rounds. In the first, each rank replaces its flags with the AND of everybody's. The second is a barrier,
// so a rank that passes it knows that all have the same flags, and no later AND can change them.
//
// If the generation fails meanwhile, the next one's rank table stands for the first round: it has every survivor's vote, and
// a rank that has not reached the agreement gives no flags. All then take part in the second, whatever they were doing.
// So even a rank that dies just after it has its answer had the one that the survivors get.

// A vote is a rank's part in its latest agreement.
type vote struct {
	Number uint64 // from 1
	Flags  uint64
	Open   bool // it does not know that all have these flags
}

// tally returns the vote that follows from those in a rank table.
func (t rankTable) tally() vote {
	all := vote{Flags: ^uint64(0)}
	for _, info := range t {
		all.Number, all.Open = max(all.Number, info.Vote.Number), all.Open || info.Vote.Open
	}
	for _, info := range t {
		if all.Flags &= info.Vote.Flags; info.Vote.Number < all.Number {
			all.Flags = 0
		}
	}
	return all
}

func (r *Rank) latestVote() vote {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.vote
}

func (r *Rank) cast(v vote) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.vote = v
}

// A shrunk is the outcome of a recovery.
type shrunk struct {
	next  *Generation
	gone  []int
	flags uint64 // of the agreement that the rank was in, if any
	err   error
}

// Agree returns the AND of the flags of some ranks, all survivors among them. Every rank that gets an answer gets the same.
// If the generation fails, or timely ends before ctx, it recovers as Shrink would, and keeps the outcome for that.
func (g *Generation) Agree(ctx, timely context.Context, flags uint64, patience time.Duration) (uint64, error) {
	if g.shrunk.Load() != nil {
		return 0, call.Invalid("the communicator has failed, and has had an agreement since; call Shrink first")
	}
	r := g.rank
	before := r.latestVote()
	own := vote{before.Number + 1, flags, true}
	r.cast(own)
	agreed, fault := g.allReduce(timely, "agree", kernel.And, flags)
	if fault == nil {
		own.Flags = agreed
		r.cast(own)
		fault = g.barrier(timely, "agree")
	}
	switch {
	case fault == nil:
		own.Open = false
		r.cast(own)
		return agreed, nil
	case errors.Is(fault.Err, call.ErrClosed), g.cannotRecover != nil:
		return 0, fault.Err
	}
	g.engine.KeepFailure()
	outcome := g.recover(ctx, patience)
	g.shrunk.Store(&outcome)
	return outcome.flags, outcome.err
}

// recover forms generations until one has settled the survivors' latest agreement.
func (g *Generation) recover(ctx context.Context, patience time.Duration) (s shrunk) {
	r, numbers := g.rank, make([]int, g.engine.Size)
	for rank := range numbers {
		numbers[rank] = rank
	}
	own := r.latestVote()
	for s.next = g; ; {
		var gone []int
		if s.next, gone, s.err = s.next.regroup(ctx, patience); s.err != nil {
			return shrunk{err: s.err}
		}
		for _, rank := range slices.Backward(gone) {
			s.gone, numbers = append(s.gone, numbers[rank]), slices.Delete(numbers, rank, rank+1)
		}
		all := s.next.tally
		if all.Number == own.Number { // otherwise some rank has got past this one's, so its flags were the answer
			own.Flags = all.Flags
		}
		if r.cast(all); !all.Open || s.next.barrier(ctx, "agree") == nil {
			all.Open = false
			r.cast(all)
			slices.Sort(s.gone)
			s.flags = own.Flags
			return s
		}
	}
}

func (g *Generation) allReduce(ctx context.Context, name string, op kernel.Op, own uint64) (uint64, *call.Fault) {
	values := []uint64{0, own}
	fault := g.World().Do(ctx, []call.Call{{
		Collective: sched.AllReduce, Op: op, Elem: element.Of[uint64](), Dst: element.Bytes(values[:1]), Src: element.Bytes(values[1:]),
		Extra: &call.Extra{Name: name},
	}}, nil)
	return values[0], fault
}

func (g *Generation) barrier(ctx context.Context, name string) *call.Fault {
	return g.World().Do(ctx, []call.Call{{Collective: sched.Barrier, Elem: element.Byte, Extra: &call.Extra{Name: name}}}, nil)
}
