package tuning

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/sched"
)

// An Operation is a collective, or its uneven form.
type Operation struct {
	Collective sched.Collective
	Uneven     bool
}

// OperationOf returns the operation of a call.
func OperationOf(q sched.Query) Operation { return Operation{q.Collective, q.Uneven} }

// Operations lists all that can be tuned.
func Operations() []Operation {
	var all []Operation
	for _, c := range sched.Collectives() {
		all = append(all, Operation{Collective: c})
	}
	for _, c := range []sched.Collective{sched.AllGather, sched.ReduceScatter, sched.AllToAll, sched.Gather, sched.Scatter} {
		all = append(all, Operation{Collective: c, Uneven: true})
	}
	return append(all, Operation{Collective: sched.SparseExchange}, Operation{Collective: sched.SparseReduceScatter})
}

// ParseOperation is the reverse of [Operation.String].
func ParseOperation(name string) (Operation, error) {
	all := Operations()
	i := slices.IndexFunc(all, func(o Operation) bool { return strings.EqualFold(name, o.String()) })
	if i < 0 {
		return Operation{}, fmt.Errorf("unknown collective %.40q; choose from %v", name, all)
	}
	return all[i], nil
}

// String returns the name that algo.For takes.
func (o Operation) String() string {
	switch {
	case o.Collective == sched.SparseExchange:
		return "sparse"
	case o.Collective == sched.SparseReduceScatter:
		return "sparsereducescatter"
	case o.Uneven:
		return o.Collective.String() + "v"
	}
	return o.Collective.String()
}

// Sized reports whether all ranks know the length of a block. If not, a choice cannot depend on it, and it counts as 0.
func (o Operation) Sized() bool {
	if o.Uneven {
		return o.Collective == sched.AllGather || o.Collective == sched.ReduceScatter
	}
	return o.Collective != sched.Barrier && o.Collective != sched.SparseExchange
}
