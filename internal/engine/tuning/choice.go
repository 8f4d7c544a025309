package tuning

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/sched"
)

// A Choice is the algorithm that was found best for one call.
type Choice struct {
	Operation Operation
	Bytes     int // in a block
	Algorithm sched.Algorithm
	Gain      float64 // the default's time over its own
	// These keep the rule from smaller and from larger blocks, where the algorithm may lose to the default.
	NoSmaller, NoLarger bool
}

// Rule returns the rule for blocks from half of the choice's to below twice that.
// others are the other sizes that were measured; the rule leaves out blocks that are nearer to one of them.
func (c Choice) Rule(others []int) Rule {
	r := Rule{Operation: c.Operation, Below: NoLimit, Algorithm: c.Algorithm, measured: true, at: c.Bytes}
	r.Beside = GainNote(c.Gain)
	if !c.Operation.Sized() {
		return r
	}
	r.From, r.Below = (c.Bytes+1)/2, max(2*min(c.Bytes, NoLimit/2), 1)
	if c.NoSmaller {
		r.From = c.Bytes
	}
	if c.NoLarger {
		r.Below = c.Bytes + 1
	}
	for _, other := range others {
		if other < c.Bytes {
			r.From = max(r.From, Middle(other, c.Bytes))
		} else if other > c.Bytes {
			r.Below = min(r.Below, Middle(c.Bytes, other))
		}
	}
	return r
}

// Middle returns about the geometric mean of two sizes: a round number above the lower, and at most the higher.
func Middle(lower, higher int) int {
	const significant = 4
	middle := int(math.Sqrt(float64(lower) * float64(higher)))
	dropped := max(bits.Len(uint(middle))-significant, 0)
	return min(max(middle>>dropped<<dropped, lower+1), higher)
}

// GainNote returns the comment for a measured rule.
func GainNote(gain float64) string {
	if gain == 1 {
		return "# the default"
	}
	return fmt.Sprintf("# %.2fx the default's speed", gain)
}

// WithChoice returns a copy of t that follows c, for calls near its size.
func (t *Table) WithChoice(shape Shape, c Choice) *Table {
	var others []int
	for _, r := range t.rulesFor(shape) {
		if r.measured && r.Operation == c.Operation {
			others = append(others, r.at)
		}
	}
	return (&Table{Sections: []Section{{Shape: shape, Rules: []Rule{c.Rule(others)}}}}).over(t)
}

// Measured returns the part of t that came from choices, and not from a file.
func (t *Table) Measured() *Table {
	part := &Table{}
	for _, s := range t.clone().Sections {
		s.Rules = slices.DeleteFunc(s.Rules, func(r Rule) bool { return !r.measured })
		for i := range s.Rules {
			s.Rules[i].Above = nil // these came from a file
		}
		part.Sections = append(part.Sections, s)
	}
	return part
}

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
