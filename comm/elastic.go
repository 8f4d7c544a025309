package comm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/data/snapshot"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/op"
)

// Elastic runs a job step by step, while ranks are lost and others join. A step is committed on all ranks, or rolled back on all and run again.
// At most one side of a partition commits, unless the job has [WithMinority].
type Elastic struct {
	// State points to all that a step changes. That must be the same on all ranks between steps. Run first gives every rank that of rank 0,
	// and a newcomer that of a peer, by encoding/gob. That replaces its slices, maps and pointers. Its fields must be exported, and
	// must not share memory. Each commit copies it in memory.
	State any
	// Step does one step, with a communicator that may differ from the last. If it reports done on any rank, the job ends once it is committed.
	// An error rolls the step back. The step runs again if c has failed, or the error matches [ErrFailed], but not after [ErrMismatch].
	// Otherwise this rank leaves the job with that error, and the others go on without it.
	Step func(ctx context.Context, c *Comm) (done bool, err error)
	// Committed, if it is set, is called after each commit. It is the place for what cannot be rolled back, such as output.
	// c may have failed by then, so it is only for the rank's number and the size.
	Committed func(c *Comm)
	// MinRanks makes the job wait for newcomers, instead of doing a step with fewer ranks. The default is 1 or, after [Init]
	// and with no EvictAfter, TUTTI_MIN_RANKS, which tutti run --max-restarts sets to the job's size. After Init, TUTTI_WAIT limits the wait.
	MinRanks int
	// EvictAfter, unless it is zero, is the deadline of each step. Ranks that are still missing as long again after a failure are evicted,
	// and join again when they can.
	EvictAfter time.Duration
}

// Run takes over c, which is a job's first communicator, and does steps until one is the last. All ranks must call it, and newcomers at once.
// It returns the communicator of the ranks that are left, for the caller to close. After an error, State is as last committed, and nothing is left open.
func (e Elastic) Run(ctx context.Context, c *Comm) (*Comm, error) {
	if err := c.checkFirst(ctx, "elastic"); err != nil {
		return nil, err
	}
	l := loop{Elastic: e, c: c, holds: holdsOwn}
	if c.IsNewcomer() {
		l.holds = holdsNone
	}
	if l.MinRanks == 0 && l.EvictAfter == 0 {
		l.expected = c.generation.Options().MinRanks
	}
	if err := l.run(ctx); err != nil {
		l.c.Abort(err)
		return nil, errors.Join(err, l.rollBack())
	}
	return l.c, nil
}

// A holding says whose state a rank has.
type holding int

const (
	holdsNone holding = iota
	holdsOwn
	holdsJobs
)

// The flags of a step's agreement.
const (
	stepDone = 1 << iota
	moreSteps
	noNewcomers
)

const (
	// maxSetbacks is how many times in a row the same ranks may fail at one step.
	maxSetbacks = 10
	// A job that has too few ranks looks for newcomers after pauses between these.
	firstLook, maxLook = time.Millisecond, 50 * time.Millisecond
)

// A loop is one rank's run of an Elastic.
type loop struct {
	Elastic
	c          *Comm
	holds      holding
	committed  snapshot.Snapshot
	setbacks   int
	expected   int       // how many ranks the launcher keeps the job at, less those that have left by choice
	shortSince time.Time // when the job began to wait for newcomers, if it has committed nothing since
}

func (l *loop) run(ctx context.Context) error {
	if state := reflect.ValueOf(l.State); state.Kind() != reflect.Pointer || state.IsNil() || l.Step == nil || l.MinRanks < 0 || l.EvictAfter < 0 {
		return l.c.invalid("elastic", "give a pointer as the State, a Step, and a MinRanks and an EvictAfter of 0 or more")
	}
	if err := l.save(); err != nil {
		return err
	}
	for {
		over, err := l.serve(ctx)
		if err != nil {
			if err = l.recover(ctx, err); err == nil {
				err = l.rollBack()
			}
		}
		if over || err != nil {
			return err
		}
	}
}

// serve works with one communicator, until the job is over or has grown, or there is an error.
func (l *loop) serve(ctx context.Context) (over bool, err error) {
	least, err := l.synchronize(ctx)
	if err != nil {
		return false, err
	}
	if l.c.Size() < least {
		return false, l.awaitNewcomers(ctx, least)
	}
	for c := l.c; l.c == c; {
		flags, err := l.step(ctx)
		switch {
		case err != nil:
			return false, err
		case flags&moreSteps == 0:
			if next := c.generation.Recovered(); next != nil {
				l.c = worldOf(next)
			}
			return true, nil
		case flags&noNewcomers == 0:
			if l.c, err = c.grow(ctx, l.EvictAfter); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

// step runs and commits one, and returns the flags that the ranks have agreed on.
func (l *loop) step(ctx context.Context) (flags uint64, err error) {
	c := l.c
	if err := c.Err(); err != nil {
		return 0, err
	}
	timely, cancel := timed.Limit(ctx, l.EvictAfter)
	defer cancel()
	done, err := l.Step(timely, c)
	if errors.Is(err, context.DeadlineExceeded) && timely.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: the step took longer than its %v: %w", ErrFailed, l.EvictAfter, err)
	}
	if err != nil {
		return 0, err
	}
	if flags = stepDone; !done {
		flags |= moreSteps
	}
	if !c.generation.Expects() {
		flags |= noNewcomers
	}
	if flags, err = c.generation.Agree(ctx, timely, flags, l.EvictAfter); err != nil {
		return 0, c.errorIn("agree", explainRecovery(err))
	}
	if flags&stepDone == 0 {
		return 0, cmp.Or(c.Err(), ErrFailed)
	}
	if err := l.save(); err != nil {
		return 0, err
	}
	if l.setbacks, l.shortSince = 0, (time.Time{}); l.Committed != nil {
		l.Committed(c)
	}
	return flags, nil
}

func (l *loop) save() error {
	if err := l.committed.Save(l.State); err != nil {
		l.committed = snapshot.Snapshot{} // it has only a part
		return l.c.invalid("elastic", "the state: %w", err)
	}
	return nil
}

// rollBack must wait until the step's communicator is closed, since a started call may use the state until then.
func (l *loop) rollBack() error {
	if err := l.committed.Restore(); err != nil {
		return l.c.invalid("elastic", "the state cannot be rolled back: %w", err)
	}
	return nil
}

// recover finds the communicator with which to go on after an error, or returns why there is none.
func (l *loop) recover(ctx context.Context, cause error) error {
	if both := errors.Join(cause, l.c.Err()); !errors.Is(both, ErrFailed) || errors.Is(both, ErrMismatch) || ctx.Err() != nil {
		return cause
	}
	next, gone, err := l.c.shrink(ctx, "shrink", l.EvictAfter)
	if l.setbacks++; len(gone) > 0 {
		l.setbacks = 0
		if !errors.Is(cause, ErrPeerLost) { // a rank that has left by choice may not be replaced
			l.expected = min(l.expected, next.Size())
		}
	}
	if evicted := err; errors.Is(evicted, ErrEvicted) && l.setbacks < maxSetbacks {
		l.c.inner.Engine().Log.Warn("this rank was evicted, and waits to join again", zap.NamedError("cause", cause))
		if next, err = l.c.Rejoin(ctx); err != nil {
			return errors.Join(evicted, err)
		}
		l.holds = holdsNone
	}
	if err != nil {
		return err
	}
	if l.c = next; l.setbacks >= maxSetbacks {
		return l.c.errorIn("elastic", fmt.Errorf("a step has failed %d times, though no rank was lost: %w", maxSetbacks, cause))
	}
	return nil
}

// synchronize gives all ranks the job's state, and returns how many ranks a step needs.
func (l *loop) synchronize(ctx context.Context) (least int, err error) {
	c := l.c
	limit := l.EvictAfter
	if l.holds == holdsOwn {
		limit = 0 // the first ranks may come far apart
	}
	timely, cancel := timed.Limit(ctx, limit)
	defer cancel()
	most := []int{int(l.holds), -int(l.holds), l.MinRanks, -l.expected}
	if err := c.Do(timely, AllReduce(most, most, op.Max).partOf("elastic", nil)); err != nil {
		return 0, err
	}
	best, worst := holding(most[0]), holding(-most[1])
	l.expected = -most[3]
	least = max(most[2], l.expected)
	switch {
	case best == holdsNone:
		return 0, c.errorIn("elastic", fmt.Errorf("%w: all ranks that had the state are gone", ErrPeerLost))
	case worst == holdsJobs:
		return least, nil
	}
	source := c.Size()
	if l.holds == best {
		source = c.Rank()
	}
	if source, err = AllReduceOne(timely, c, source, op.Min); err != nil {
		return 0, err
	}
	var encoded bytes.Buffer
	if c.Rank() == source {
		if err := gob.NewEncoder(&encoded).Encode(l.State); err != nil {
			return 0, c.invalid("elastic", "the state cannot be encoded: %w", err)
		}
	}
	var in Inbox[byte]
	if err := c.Do(ctx, in.Broadcast(encoded.Bytes(), source)); err != nil {
		return 0, err
	}
	if l.holds != holdsJobs { // the source too, so that a program behaves alike on all ranks
		state := reflect.New(reflect.TypeOf(l.State).Elem()) // gob leaves out fields that are zero
		if err := gob.NewDecoder(bytes.NewReader(in.Data)).DecodeValue(state); err != nil {
			return 0, c.invalid("elastic", "rank %d's state cannot be decoded; run the same program on all ranks: %w", source, err)
		}
		reflect.ValueOf(l.State).Elem().Set(state.Elem())
	}
	l.holds = holdsJobs
	return least, l.save()
}

// awaitNewcomers returns once the job has grown.
func (l *loop) awaitNewcomers(ctx context.Context, least int) (err error) {
	c := l.c
	if c.Rank() == 0 {
		defer job.Remind(func(context.Context) {
			c.inner.Engine().Log.Warn("the job is waiting for newcomers", zap.Int("ranks", c.Size()), zap.Int("least", least))
		})()
	}
	if l.shortSince.IsZero() {
		l.shortSince = time.Now()
	}
	for pause, limit := firstLook, c.generation.Options().Wait; ; pause = min(2*pause, maxLook) {
		if limit > 0 && time.Since(l.shortSince) > limit {
			return c.errorIn("elastic", fmt.Errorf("%w: the job has had fewer than %d ranks for %v, which %s can raise", ErrPeerLost, least, limit, jobenv.Wait))
		}
		if l.c, err = c.grow(ctx, l.EvictAfter); l.c != c || err != nil {
			return err
		}
		timed.Wait(c.Done(), pause)
	}
}
