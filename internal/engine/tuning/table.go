// Package tuning holds the choices of algorithm that were measured for a machine, and the file that keeps them.
package tuning

import (
	"math"

	"github.com/tutti/tutti/internal/sched"
)

// NoLimit is the Below of a rule for blocks of any length.
const NoLimit = math.MaxInt

// Comments are those of one line of a file. Each begins with its #.
type Comments struct {
	Above  []string
	Beside string
}

// A Rule picks an algorithm for the calls whose blocks have From bytes or more, and fewer than Below.
type Rule struct {
	Operation   Operation
	From, Below int
	Algorithm   sched.Algorithm
	Comments

	// These are set only in a rule that came from a [Choice]. A file does not keep them.
	measured bool
	at       int // the size that was measured
}

// A Section holds the rules for one shape. A call gets the first rule that covers it and whose algorithm can do it.
type Section struct {
	Shape Shape
	Rules []Rule
	Comments
}

// A Table is the contents of a tuning file. It is never changed once it is in use, so it can be shared. Nil is an empty one.
type Table struct {
	Sections    []Section
	First, Last Comments // of the file's first and last lines
}

// Shapes returns those that the table has a section for.
func (t *Table) Shapes() []Shape {
	var shapes []Shape
	for i := 0; t != nil && i < len(t.Sections); i++ {
		shapes = append(shapes, t.Sections[i].Shape)
	}
	return shapes
}

// Pick returns the algorithm for a call, or none.
func (t *Table) Pick(shape Shape, q sched.Query) sched.Algorithm {
	for _, r := range t.rulesFor(shape) {
		if r.Operation == OperationOf(q) && r.From <= q.Bytes && q.Bytes < r.Below {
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
