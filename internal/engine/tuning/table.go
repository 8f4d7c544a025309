// Package tuning holds the choices of algorithm that were measured for a machine, and the file that keeps them.
package tuning

import (
	"math"
	"slices"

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

// over returns base with t's rules in place of those for the same calls.
func (t *Table) over(base *Table) *Table {
	return base.merge(t, func(rules []Rule, r Rule) []Rule {
		// Keep the comments above a rule that is replaced, since they may be about the rules that follow too.
		for _, old := range rules {
			if old.Operation == r.Operation && r.From <= old.From && old.Below <= r.Below {
				r.Above = slices.Concat(r.Above, old.Above)
			}
		}
		alike := func(other Rule) bool { return other.Operation == r.Operation }
		left := subtract(rules, r)
		if first := slices.IndexFunc(rules, alike); first >= 0 && !slices.ContainsFunc(left, alike) {
			return slices.Insert(left, first, r)
		}
		return insert(left, r)
	})
}

// under returns top, with t's rules added for the calls that top has no rule for.
func (t *Table) under(top *Table) *Table {
	rest := t.clone()
	for i, s := range rest.Sections {
		for _, r := range top.rulesFor(s.Shape) {
			rest.Sections[i].Rules = subtract(rest.Sections[i].Rules, r)
		}
	}
	return top.merge(rest, insert)
}

// merge returns a copy of t with other's sections. Where both have a shape, add decides where each of other's rules goes.
func (t *Table) merge(other *Table, add func([]Rule, Rule) []Rule) *Table {
	merged := t.clone()
	for _, s := range other.clone().Sections {
		i := slices.Index(merged.Shapes(), s.Shape)
		if i < 0 {
			merged.Sections = append(merged.Sections, s)
			continue
		}
		for _, r := range s.Rules {
			merged.Sections[i].Rules = add(merged.Sections[i].Rules, r)
		}
	}
	return merged
}

func (t *Table) clone() *Table {
	if t == nil {
		return &Table{}
	}
	c := *t
	c.Sections = slices.Clone(t.Sections)
	for i := range c.Sections {
		c.Sections[i].Rules = slices.Clone(c.Sections[i].Rules)
	}
	return &c
}

// subtract returns rules without the sizes that hole covers. A rule may be shortened, split in two or dropped.
func subtract(rules []Rule, hole Rule) []Rule {
	var left []Rule
	for _, r := range rules {
		if r.Operation != hole.Operation || r.Below <= hole.From || hole.Below <= r.From {
			left = append(left, r)
			continue
		}
		if lower := r; r.From < hole.From {
			lower.Below, r.Above = hole.From, nil
			left = append(left, lower)
		}
		if hole.Below < r.Below {
			r.From = hole.Below
			left = append(left, r)
		}
	}
	return left
}

// insert puts r among the rules of its operation by size, and after any that it overlaps.
func insert(rules []Rule, r Rule) []Rule {
	place := len(rules)
	for i, other := range slices.Backward(rules) {
		if other.Operation != r.Operation {
			continue
		}
		if other.From < r.Below {
			return slices.Insert(rules, i+1, r)
		}
		place = i
	}
	return slices.Insert(rules, place, r)
}
