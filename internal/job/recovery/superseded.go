package recovery

import "context"

// This file keeps superseded names until their users have moved to the new ones.

// Standby is the former name of [Endpoint].
type Standby = Endpoint

// Regroup is the former name of [Endpoint.Recover].
func (e *Endpoint) Regroup(ctx context.Context, req Request, join JoinFunc) (Outcome, error) {
	return e.Recover(ctx, req, join)
}
