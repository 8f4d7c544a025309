package engine

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/sched"
)

// An Errand is a call whose buffers the engine must not touch, such as those on a GPU: their slices give addresses and
// lengths only. It runs as straight-line code, without the lock, and has the engine make plain calls on its behalf.
// The whole counts as one call, so it is ordered, compared, cancelled and failed as any other.
//
// Its methods run under the engine's lock.
type Errand interface {
	// Check says why c is invalid, beyond what holds for any call.
	Check(c Call) error
	// Claim keeps the buffers alive for one run, or says why it cannot. Release follows when nothing touches them any more.
	Claim() error
	Release()
	// Begin returns the code of one run, which is always called. Errands begin in the order of their starts.
	// An error from the code fails the team.
	Begin(r *Runner) func() error
}

// errandPlan is what a plan holds for an errand.
type errandPlan struct {
	whole *plan // as if it were a plain collective
	// copyFirst is set for a send whose buffer a receive overwrites.
	copyFirst bool
}

// A Runner is one run of an errand. Its methods are for that run's goroutine, and take the lock themselves.
type Runner struct {
	Team *Team
	Call Call
	Seq  uint64 // of a collective

	errandPlan
	task        *task
	crew        *crew
	code        func() error
	agreed      string
	fingerprint uint32
	standIn     Request // pending while the engine is at work on a stage
	failed      atomic.Bool
	moves       atomic.Int32
	envelope
}

// A crew is the errands of one request. After a failure the engine is through with that at once, and they are not.
type crew struct {
	request    *Request
	claimed    []Errand
	runners    []*Runner
	running    int
	unlaunched []*Runner // for the caller of a blocking call, who reads it without the lock
}

var errStopped = errors.New("the call is over")

func (c *Call) errand() Errand {
	if c.Extra == nil {
		return nil
	}
	return c.Extra.Errand
}

func (t *Team) checkErrand(c *Call) (*plan, error) {
	if err := c.errand().Check(*c); err != nil {
		return nil, err
	}
	p, err := &plan{errand: new(errandPlan)}, error(nil)
	if c.Collective == 0 {
		err = t.checkMessage(c)
	} else {
		p.errand.whole, err = t.checkCollective(c)
	}
	return p, err
}

// claim claims the buffers of all errands among the calls, or of none.
func claim(calls []Call) *Fault {
	for i := range calls {
		if errand := calls[i].errand(); errand != nil {
			if err := errand.Claim(); err != nil {
				for _, earlier := range errandsOf(calls[:i]) {
					earlier.Release()
				}
				return &Fault{Op: calls[i].Name(), Peer: NoPeer, Err: err}
			}
		}
	}
	return nil
}

func errandsOf(calls []Call) (errands []Errand) {
	for i := range calls {
		if errand := calls[i].errand(); errand != nil {
			errands = append(errands, errand)
		}
	}
	return errands
}

func (r *Request) hireCrew(calls []Call) {
	r.crew = (&crew{request: r, claimed: errandsOf(calls)})
	if r.done == nil {
		r.done = make(chan struct{})
	}
}

func (e *Engine) beginErrand(t *task, p errandPlan) {
	if t.team.fault != nil {
		return
	}
	crew := t.request.crew
	r := &Runner{Team: t.team, Call: t.call, Seq: t.seq, errandPlan: p, task: t, crew: crew}
	r.standIn.wake = make(chan struct{}, 1)
	t.runner, crew.runners = r, append(crew.runners, r)
	crew.running++
	e.background.Add(1)
	r.code = r.Call.errand().Begin(r)
	if !t.collective {
		r.beginMessage()
		return
	}
	r.fingerprint ^= p.whole.fingerprint ^ hashLengths(r.Call.sharedParts())
	r.endStage()
	e.history.next().setRound(t)
}

// Agree is for Begin. It adds to what all ranks must have said alike: text for people, and a number that need not be shown.
func (r *Runner) Agree(text string, number uint64) {
	r.agreed += text
	r.fingerprint = crc32.Update(r.fingerprint, crc32.IEEETable, fmt.Append(nil, text, number))
}

// launch starts the runners, each on a goroutine of its own.
func launch(runners []*Runner) {
	for _, r := range runners {
		go r.run()
	}
}

// runErrands is the wait of a blocking call that has errands. The caller runs the last of them.
func (r *Request) runErrands() *Fault {
	if runners := r.crew.unlaunched; len(runners) > 0 {
		launch(runners[:len(runners)-1])
		runners[len(runners)-1].run()
	}
	return r.Wait()
}

func (r *Runner) run() {
	defer r.Team.engine.background.Done()
	err := errors.New("the user's code ended its goroutine")
	defer func() { r.Team.engine.locked(func() { r.end(err) }) }()
	err = r.code()
	if errors.Is(err, errStopped) {
		err = nil
	} else if err != nil && !errors.Is(err, ErrMismatch) {
		// A device's error may only be the first sign of a peer's death.
		select {
		case <-r.Team.stopped:
		case <-time.After(explainWithin):
		}
	}
}

func (r *Runner) end(err error) {
	e, t := r.Team.engine, r.task
	if err != nil && r.Team.fault == nil {
		r.fail(err)
	}
	r.endMessage()
	r.crew.running--
	if request := r.crew.request; request.pending == 0 {
		r.crew.disband()
	} else if t.left = 0; r.Team.fault == nil {
		e.endTask(t)
	}
	e.rouse()
}

func (r *Runner) fail(err error) {
	t := r.Team
	if t.engine.loss != nil {
		t.engine.failForLoss()
		return
	}
	r.task.record(NoPeer, err)
	class := GaveUp
	if errors.Is(err, ErrMismatch) {
		class = Mismatch
	}
	t.failAll(Notice{Culprit: t.Rank, Class: class, Text: fmt.Sprintf("rank %d could not go on with its %s: %v", t.Rank, r.Call.Name(), err)})
}

// disband ends a request that the engine is through with, once its runners are too.
func (c *crew) disband() {
	for _, r := range c.runners {
		r.wake()
	}
	if c.running == 0 {
		for _, errand := range c.claimed {
			errand.Release()
		}
		c.claimed, c.runners = nil, nil
		close(c.request.done)
	}
}

// Done returns a channel that is closed when the team has failed or closed.
func (r *Runner) Done() <-chan struct{} { return r.Team.stopped }

// Err is not nil once the call has no more to do, as its outcome is settled. The code should return that error.
func (r *Runner) Err() error {
	select {
	case <-r.Team.stopped:
	default:
		if !r.failed.Load() {
			return nil
		}
	}
	return errStopped
}

// Moved shows that the call is not stuck.
func (r *Runner) Moved() { r.moves.Add(1) }

// Refuse ends a collective with an error that leaves the team usable, so all ranks must do so alike.
// The code should return the result.
func (r *Runner) Refuse(err error) error {
	e := r.Team.engine
	e.lock()
	defer e.unlock()
	if r.Team.fault == nil {
		r.task.record(NoPeer, err)
	}
	return errStopped
}

// Do runs a plain collective as part of this one. Its messages bear the number and fingerprint of the whole.
func (r *Runner) Do(c Call) error {
	return r.locked(func() error {
		p, err := r.Team.checkCall(&c)
		if err != nil {
			return err
		}
		r.startStage(c, p)
		return r.awaitStage()
	})
}

// locked runs f under the lock, unless the call has no more to do.
func (r *Runner) locked(f func() error) (err error) {
	r.Team.engine.locked(func() {
		if err = r.Err(); err == nil {
			err = f()
		}
	})
	return err
}

// Barrier is Do for one.
func (r *Runner) Barrier() error { return r.Do(Call{Collective: sched.Barrier, Elem: element.Byte}) }

func (r *Runner) startStage(c Call, p *plan) {
	r.task.call, r.task.plan, r.standIn.pending = c, p, 1
	r.Team.engine.startCall(r.task, sprint{})
}

func (r *Runner) awaitStage() error {
	e := r.Team.engine
	if r.Team.fault == nil {
		e.startReady()
		if e.asleep {
			e.waiter.Wake()
		}
		e.await(context.Background(), &r.standIn)
	}
	return r.Err()
}

// endStage leaves the task with the runner. It has no actions, but something left to do.
func (r *Runner) endStage() {
	t := r.task
	t.call, t.plan, t.fingerprint, t.round = r.Call, r.whole, r.fingerprint, 0
	t.actions, t.left = t.actions[:0], 1
	r.failed.Store(t.failed)
	r.Moved()
	r.wake()
}

func (r *Runner) wake() {
	e := r.Team.engine
	e.endStandIn(&r.standIn)
	if e.asleep {
		e.waiter.Wake()
	}
}
