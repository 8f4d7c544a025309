package comm

import (
	"github.com/tutti/tutti/internal/coll/sparse"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// Exchange is the sparse exchange: it sends parts[i] to rank to[i], and fills the inbox with whatever is sent
// to this rank. No rank need know who will. It is a collective, so a rank with nothing to send calls it too.
//
// The ranks may be listed in any order, each at most once. Empty parts, and one for this rank, are delivered like others.
// The call keeps its own copy of both lists, so a prepared one always has the same destinations and lengths.
//
// [Call.Using] forces one of the protocols that algo.For("sparse") lists. All give the same result.
func (in *Inbox[T]) Exchange(to []int, parts [][]T) Call {
	c := collective[[]T](sched.SparseExchange, nil, nil, op.Op{}, 0)
	if in == nil {
		return c.withoutInbox()
	}
	c.call.Extra = sparse.Exchange((*filler[T])(in), to, partsOf(parts, c.call.Elem))
	return c
}

// SparseReduceScatter contributes parts[i] to rank to[i], and combines into dst what ranks contribute to this one.
// The lists are as in [Inbox.Exchange]. Every part, and the dst of every rank, must have the same length.
//
// It sets *contributed, unless that is nil, to whether any rank did. If none did, dst stays unchanged.
// [op.Avg] is the mean over those that did. dst may overlap the parts.
func SparseReduceScatter[T any](dst []T, contributed *bool, to []int, parts [][]T, o op.Op) Call {
	c := collective(sched.SparseReduceScatter, dst, nil, o, 0)
	c.call.Extra = sparse.ReduceScatter(contributed, to, partsOf(parts, c.call.Elem))
	return c
}
