package engine

import "context"

// admit returns the plans of calls that may start.
func (t *Team) admit(ctx context.Context, calls []Call, group *Group) (plans []*plan, fault *Fault) {
	if t.blocking != nil || t.entering.Load() > 0 {
		t.checkOrder(calls)
	}
	if len(calls) == 1 && group == nil && t.fault == nil && !t.parted && ctx != nil && ctx.Err() == nil {
		plans = t.recents.find(&calls[0])
		if plans != nil {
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
	case t.fault != nil || t.parted && (len(calls) == 0 || calls[0].Kind < detach):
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
		fault = t.fatal(fault)
	} else if ctx.Err() != nil {
		fault = t.cancelUnstarted(ctx, calls)
	}
	return plans, fault
}
