package engine

import "github.com/tutti/tutti/internal/data/kernel"

// A reducer is the reduction of a call in progress.
type reducer struct {
	kernel.Reduction
	team    *Team
	user    kernel.Func // the user's Combine
	guarded kernel.Func // combineGuarded, made once
}

// bind takes the reduction of a call that has been checked.
func (r *reducer) bind(t *Team, c *Call, p *plan) {
	r.Reduction = p.reduction
	if p.bound {
		r.Reduction, _ = c.Reduction()
	}
	if c.Op.IsUser() {
		if r.guarded == nil {
			r.guarded = r.combineGuarded
		}
		r.team, r.user, r.Combine = t, r.Combine, r.guarded
	}
}

// release lets go of the user's function.
func (r *reducer) release() { r.Reduction, r.team, r.user = kernel.Reduction{}, nil, nil }

func (r *reducer) combineGuarded(dst, a, b []byte) {
	defer r.team.failOnPanic()
	if r.team.fault == nil {
		r.team.engine.runUserCode(func() { r.user(dst, a, b) })
	}
}

// combineInOrder reduces this rank's data with a peer's, the lower rank's first.
func combineInOrder(combine kernel.Func, peerIsLower bool, dst, ours, theirs []byte) {
	if peerIsLower {
		ours, theirs = theirs, ours
	}
	combine(dst, ours, theirs)
}
