package comm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/internal/tune"
	"github.com/tutti/tutti/op"
)

// TuneOptions adjust [Comm.Tune]. The zero value is a good start.
type TuneOptions struct {
	// Budget is the time limit, though one call is always made. 0 means a second. The smallest of all ranks' applies.
	Budget time.Duration
	// Algorithms are those to compare with the default, the same on every rank.
	// None means all that can do the call, with several radixes and segments.
	Algorithms []algo.Algorithm
	// Overlap is work that the program does while such a call is in progress. If it is set,
	// what is timed is [Comm.Start], Overlap and [Request.Wait]. It runs many times, and must leave the call's buffers alone.
	// If it panics or ends its goroutine, the communicator fails with [ErrAborted] and the buffers are restored first.
	Overlap func()
}

// Tuned is what [Comm.Tune] found. It is the same on every rank.
type Tuned struct {
	// Best is Default, the choice of [algo.Untuned], unless another algorithm is faster by a tenth, in round after round.
	Best, Default algo.Algorithm
	// Gain is the time with Default divided by that with Best, so 1 or more.
	Gain float64
	// Candidates are the algorithms that were timed within the budget, fastest first. If there are none, nothing has changed.
	Candidates []Candidate
}

// A Candidate is an algorithm that [Comm.Tune] has timed.
type Candidate struct {
	Algorithm algo.Algorithm
	Time      time.Duration // of one call, on the slowest rank
}

// Tune finds the fastest algorithm for a collective on plain slices, by making the call many times.
// It is a collective itself, and no other may be in progress on c. It leaves the call's buffers as it found them.
//
// From then on c, and communicators made from it, use the choice for that collective on blocks from half
// to just under twice this size, unless a size that was tuned earlier is nearer. It does not spread to a side
// where the default changes, since it has beaten only this one. Prepared calls follow too.
// To keep it for later jobs, see [Comm.SaveTuning].
func (c *Comm) Tune(ctx context.Context, call Call, options TuneOptions) (Tuned, error) {
	if !c.usable() {
		return Tuned{}, errNoComm()
	}
	start := time.Now()
	query, candidates, argErr := c.checkTune(call.call, options)
	fingerprint := digest(tuning.OperationOf(query), query.Bytes, call.call.Peer, call.call.Op.String(), candidates)
	budget, err := c.agreeToTune(ctx, cmp.Or(options.Budget, time.Second), fingerprint, argErr)
	if err != nil {
		return Tuned{}, err
	}
	repeated := newTuningCall(call, c.Rank())
	defer repeated.restore()
	timer := &tune.WallTimer{
		Start:  start,
		Repeat: func(a sched.Algorithm, calls int) error { return c.repeat(ctx, repeated, a, calls, options.Overlap) },
		Max: func(x []int64) error {
			return c.Do(ctx, AllReduce(x, x, op.Max).Using(algo.Untuned).partOf("tune", nil))
		},
	}
	entries := make([]tune.Candidate, len(candidates))
	for i, a := range candidates {
		entries[i].Algorithm = a
	}
	result, err := tune.Search(timer, entries, budget, budget)
	if err != nil {
		return Tuned{}, err
	}

	tuned := Tuned{Best: algo.Algorithm(result.Best), Default: algo.Algorithm(result.Default), Gain: result.Gain}
	for _, t := range result.Timings {
		tuned.Candidates = append(tuned.Candidates, Candidate{algo.Algorithm(t.Algorithm), t.Time})
	}
	if len(result.Timings) > 0 {
		unproven := func(bytes int) bool { return result.Best != result.Default && !tune.SameDefault(query, bytes) }
		c.inner.SetTuning(c.inner.Tuning().WithChoice(c.inner.Shape(), tuning.Choice{
			Operation: tuning.OperationOf(query), Bytes: query.Bytes, Algorithm: result.ForRule(), Gain: result.Gain,
			NoSmaller: unproven((query.Bytes + 1) / 2), NoLarger: unproven(2*query.Bytes - 1),
		}))
	}
	return tuned, nil
}

// repeat makes a call so many times with one algorithm.
func (c *Comm) repeat(ctx context.Context, t *tuningCall, a sched.Algorithm, times int, overlap func()) (err error) {
	call := []Call{t.Using(algo.Algorithm(a))}
	for i := 0; i < times && err == nil; i++ {
		if overlap == nil {
			err = c.Do(ctx, call...)
		} else {
			err = c.doOverlapped(ctx, call, overlap)
		}
		if t.restoreEach {
			t.restore()
		}
	}
	return err
}

// doOverlapped runs work between the start of a call and the wait for it.
func (c *Comm) doOverlapped(ctx context.Context, call []Call, work func()) (err error) {
	request := c.Start(ctx, call...)
	returned := false
	defer func() {
		if !returned { // the other ranks would wait for calls that this one will not make
			c.inner.Abort(errors.New("its TuneOptions.Overlap panicked or called runtime.Goexit"))
		}
		err = request.Wait() // even after a panic, since the request holds the buffers
	}()
	work()
	returned = true
	return nil
}

// A TuningSpace is what [Comm.Tune] has to choose from for one call, and where the choice belongs in a tuning file.
type TuningSpace struct {
	// Shape heads the communicator's section of the file, as in "[ranks=4 hosts=1 links=shm crowded=no]".
	Shape string
	// Bytes is the length of a block, which the ranges of the file's rules are compared with.
	Bytes int
	// Algorithms are the default and then all others that can do the call, with several radixes and segments.
	Algorithms []algo.Algorithm
}

// TuningSpace is for a program that times the algorithms itself, as the command tutti tune does. It does not make the call,
// and is not a collective. It refuses the calls that [Comm.Tune] does.
func (c *Comm) TuningSpace(call Call) (TuningSpace, error) {
	if !c.usable() {
		return TuningSpace{}, errNoComm()
	}
	query, candidates, err := c.checkTune(call.call, TuneOptions{})
	if err != nil {
		return TuningSpace{}, c.errorIn("tune", err)
	}
	space := TuningSpace{Shape: c.inner.Shape().String(), Bytes: query.Bytes}
	for _, a := range candidates {
		space.Algorithms = append(space.Algorithms, algo.Algorithm(a))
	}
	return space, nil
}

// checkTune returns the candidates for a call, or why this rank cannot tune it.
func (c *Comm) checkTune(what call.Call, options TuneOptions) (q sched.Query, candidates []sched.Algorithm, err error) {
	err = cmp.Or(what.Malformed(), c.checkIdle())
	_, isComposed := what.Extras().Operation.(*compose.Modifiers)
	switch {
	case err != nil:
	case what.Collective == 0:
		err = call.Invalid("only collectives have algorithms to choose from; give a call such as comm.AllReduce")
	case what.Extras().OnDevice || isComposed:
		err = call.Invalid("only a collective on plain slices can be tuned; tune one of the same length with no layout, " +
			"sync mode, images, id, Inbox or device memory, and the plain collectives inside this one will follow")
	case what.Algorithm.Forced():
		err = call.Invalid("the call forces algorithm %s; remove Using, and list what to compare in TuneOptions.Algorithms", what.Algorithm)
	case options.Budget < 0:
		err = call.Invalid("the budget is %s; give a positive one, or 0 for a second", options.Budget)
	default:
		q, err = c.inner.Describe(what)
	}
	if err != nil {
		return q, nil, err
	}
	if len(options.Algorithms) == 0 {
		candidates, err = tune.Candidates(q, c.inner.Chunk())
	} else {
		for _, a := range options.Algorithms {
			candidates = append(candidates, sched.Algorithm(a))
		}
		candidates, err = tune.Resolve(q, candidates)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return q, candidates, err
}

// checkIdle refuses to change the table under a collective, whose later stages might then differ between the ranks.
func (c *Comm) checkIdle() error {
	if c.inner.InCollective() {
		return call.Invalid("a collective is in progress on this communicator; wait for it first")
	}
	return nil
}

// agreeToTune returns the least budget of any rank, or an error if their fingerprints of what to tune differ.
func (c *Comm) agreeToTune(ctx context.Context, budget time.Duration, fingerprint uint64, argErr error) (time.Duration, error) {
	type proposal struct {
		Budget      time.Duration
		Fingerprint uint64
	}
	proposals, err := gatherArgs(ctx, c, "tune", proposal{budget, fingerprint}, argErr)
	if err != nil {
		return 0, err
	}
	for rank, p := range proposals {
		if p.Fingerprint != proposals[0].Fingerprint {
			return 0, c.errorIn("tune", fmt.Errorf(
				"%w: ranks 0 and %d tune different calls or algorithms; give all ranks the same collective, length, root, reduction and Algorithms", ErrMismatch, rank))
		}
		budget = min(budget, p.Budget)
	}
	return budget, nil
}

// A tuningCall is a program's plain collective, made safe to repeat: the program's memory can be put back as it was.
type tuningCall struct {
	Call
	written, saved [][]byte // what the call writes, and a copy of each from before the first call
	// restoreEach is set for a user's operation in place. Each result would otherwise be the next call's input,
	// which that operation may not be able to take.
	restoreEach bool
}

func newTuningCall(call Call, rank int) *tuningCall {
	t := &tuningCall{Call: call}
	c, extra := &t.call, call.call.Extras()
	if c.Writes(rank) {
		t.written = append(slices.Clone(extra.DstParts), c.Dst)
	}
	for _, part := range t.written {
		t.saved = append(t.saved, bytes.Clone(part))
	}
	if c.Collective.Sparse() { // the program's flag and inbox are left out of the call
		extra.Flag, c.Extra = nil, &extra
		if extra.Inbox != nil {
			extra.Inbox = &scratchInbox{elem: extra.Inbox.Elem()}
		}
	}
	overwritten := func(src []byte) bool { return element.Overlap(c.Dst, src) }
	t.restoreEach = c.Op.IsUser() && (overwritten(c.Src) || slices.ContainsFunc(extra.SrcParts, overwritten))
	return t
}

func (t *tuningCall) restore() {
	for i, part := range t.written {
		copy(part, t.saved[i])
	}
}

// A scratchInbox takes the messages of a sparse exchange that is being tuned, so that the program's inbox stays as it was.
type scratchInbox struct {
	engineInbox[byte]
	elem *element.Type
}

func (in *scratchInbox) Elem() *element.Type { return in.elem }
