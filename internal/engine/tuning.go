package engine

import (
	"cmp"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// Shape returns what the team's tuning depends on.
func (t *Team) Shape() tuning.Shape {
	t.engine.lock()
	defer t.engine.unlock()
	return t.shape()
}

func (t *Team) shape() tuning.Shape {
	return tuning.Shape{Ranks: t.Size, Hosts: t.placed().Hosts(), Shared: t.shared, Crowded: t.engine.AnyCrowded}
}

// Tuning returns the team's table, which may be nil.
func (t *Team) Tuning() *tuning.Table {
	t.engine.lock()
	defer t.engine.unlock()
	return t.tuning
}

// SetTuning changes the table for all calls that start from now on, prepared ones too. Teams made from this one inherit it.
// Every member must do so between the same two collectives, and with none in progress.
func (t *Team) SetTuning(table *tuning.Table) {
	t.engine.lock()
	defer t.engine.unlock()
	t.tuning, t.plans, t.recents = table, planCache{}, recents{}
}

// InCollective reports whether one is in progress.
func (t *Team) InCollective() bool {
	t.engine.lock()
	defer t.engine.unlock()
	return slices.ContainsFunc(t.engine.requests, func(r *Request) bool {
		return r.team == t && slices.ContainsFunc(r.tasks, func(t *task) bool { return t.collective })
	})
}

// Describe returns what the choice of an algorithm for a plain collective goes by, or why the call is invalid.
func (t *Team) Describe(c Call) (sched.Query, error) {
	t.engine.lock()
	defer t.engine.unlock()
	c.Algorithm = sched.Algorithm{}
	p, err := t.checkCall(&c)
	if err != nil {
		return sched.Query{}, err
	}
	return t.query(p.key, p.count*p.reduction.Size), nil
}

// choose returns how to do a call that asks for an algorithm, which may be none.
func (t *Team) choose(asked sched.Algorithm, q sched.Query) (sched.Choice, error) {
	if auto := sched.Algorithm(algo.Auto); asked == (sched.Algorithm{}) || asked == auto {
		asked = cmp.Or(t.tuning.Pick(t.shape(), q), auto)
	}
	return asked.Choose(q)
}
