// Package tuning holds the choices of algorithm that were measured for a machine, and the file that keeps them.
package tuning

import (
	"github.com/tutti/tutti/internal/sched"
)

// A Shape is what a choice depends on, beyond the call. All ranks of a communicator know it alike.
type Shape struct {
	Ranks, Hosts int
	Shared       bool // every pair of ranks shares memory
	Crowded      bool // some machine of the job has more ranks than CPUs for them
}

// A Rule picks an algorithm for the calls whose blocks have From bytes or more, and fewer than Below.
type Rule struct {
	Collective  sched.Collective
	Uneven      bool
	From, Below int
	Algorithm   sched.Algorithm
}

// A Section holds the rules for one shape. The first wins that fits a call and whose algorithm can do it.
type Section struct {
	Shape Shape
	Rules []Rule
}

// A Table is never changed once it is in use. Nil is an empty one.
type Table struct {
	Sections []Section
}

// Pick returns the algorithm for a call, or none.
func (t *Table) Pick(shape Shape, q sched.Query) sched.Algorithm {
	for _, r := range t.rulesFor(shape) {
		if r.Collective == q.Collective && r.Uneven == q.Uneven && r.From <= q.Bytes && q.Bytes < r.Below {
			if _, err := r.Algorithm.Choose(q); err == nil {
				return r.Algorithm
			}
		}
	}
	return sched.Algorithm{}
}

func (t *Table) rulesFor(shape Shape) []Rule {
	for i := 0; t != nil && i < len(t.Sections); i++ {
		if t.Sections[i].Shape == shape {
			return t.Sections[i].Rules
		}
	}
	return nil
}
