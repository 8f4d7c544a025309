package engine

import "slices"

// settleFault completes the fault of a request that has left its team usable.
func (r *Request) settleFault() {
	// Making a group again would repeat those of its calls that have had their effect.
	if r.sprinted > 0 || slices.ContainsFunc(r.tasks, func(t *task) bool {
		return t.hasEffect() && (!t.failed || r.fault.cancelled)
	}) {
		r.fault.Partial = true
		for i := range r.sprinted + len(r.tasks) {
			if i < r.sprinted || !r.tasks[i-r.sprinted].failed {
				r.fault.Done = append(r.fault.Done, i)
			}
		}
	}
	// A receive that has found no message has lost none.
	if r.started && slices.ContainsFunc(r.tasks, func(t *task) bool { return t.failed && (t.call.Kind == Send || !t.withdrawn) }) {
		r.team.keepUnclaimed(r)
	}
}

// hasEffect reports whether a task moves data that it would move again in a second run.
func (t *task) hasEffect() bool {
	return t.collective || !t.withdrawn && t.call.Peer != NoPeer && (t.call.Kind == Send || t.call.Kind == Recv)
}
