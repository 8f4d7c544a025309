package engine

import (
	"context"
	"slices"

	"github.com/tutti/tutti/internal/tuning"
)

// A Group is a set of calls checked once, to be started any number of times.
type Group struct {
	calls  []Call
	plans  []*plan
	tuning *tuning.Table // under which they were made
	active bool
}

// Prepare checks calls and returns them as a group. Other ranks take no part in it.
func (t *Team) Prepare(calls []Call) (*Group, *Fault) {
	t.engine.lock()
	defer t.engine.unlock()
	if t.fault != nil {
		return nil, t.faultOf(nameOf(calls))
	}
	group := &Group{calls: slices.Clone(calls)}
	if fault := t.planGroup(group); fault != nil {
		return nil, fault
	}
	return group, nil
}

func (t *Team) planGroup(g *Group) *Fault {
	plans, fault := t.check(g.calls)
	if fault != nil {
		return fault
	}
	for _, p := range plans {
		if p != nil && p.script != nil {
			p.script.prepared = true
		}
	}
	g.plans, g.tuning = slices.Clone(plans), t.tuning
	return nil
}

// admit returns the plans of calls that may start.
func (t *Team) admit(ctx context.Context, calls []Call, group *Group) (plans []*plan, fault *Fault) {
	if len(calls) == 1 && group == nil && t.fault == nil && ctx != nil && ctx.Err() == nil {
		if plans = t.recents.find(&calls[0]); plans != nil {
			return plans, nil
		}
	}
	var buffers, looks, errands bool
	for i := range calls {
		buffers, looks = buffers || calls[i].Mode == Buffered, looks || calls[i].Kind == TryProbe
		errands = errands || calls[i].errand() != nil
	}
	if looks || buffers && t.used > 0 {
		t.engine.catchUp()
	}
	switch {
	case t.fault != nil:
		return nil, t.faultOf(nameOf(calls))
	case ctx == nil:
		fault = &Fault{Op: nameOf(calls), Peer: NoPeer, Err: Invalid("the context is nil; pass context.Background()")}
	case group == nil:
		plans, fault = t.check(calls)
	case group.active:
		fault = &Fault{Op: nameOf(calls), Peer: NoPeer, Err: Invalid("these prepared calls are still running; wait for them first")}
	case group.tuning != t.tuning: // the other ranks need not have prepared theirs
		if fault = t.planGroup(group); fault == nil {
			plans = group.plans
		}
	default:
		plans = group.plans
	}
	if buffers && fault == nil {
		fault = t.checkRoom(calls, plans)
	}
	if errands && fault == nil && ctx.Err() == nil {
		if fault = claim(calls); fault == nil {
			return plans, nil
		}
	}
	if fault != nil {
		t.refuse(calls, fault)
	} else if ctx.Err() != nil {
		fault = t.cancelUnstarted(ctx, calls)
	}
	return plans, fault
}
