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

	// Of a rule that [Table.WithChoice] made; a file does not keep them.
	measured bool
	at       int // bytes
}

// A Section holds the rules for one shape. The first wins that fits a call and whose algorithm can do it.
type Section struct {
	Shape Shape
	Rules []Rule
	Comments
}

// A Table is never changed once it is in use. Nil is an empty one.
type Table struct {
	Sections    []Section
	First, Last Comments // of those lines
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
