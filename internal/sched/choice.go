package sched

import (
	"fmt"
	"slices"
)

// A Choice is how a call is to be done.
type Choice struct {
	Method              // Write has the radix bound in
	Algorithm Algorithm // as resolved, with all its parameters except UpTo, which only affects the choice
	Name      string    // of Algorithm
	Segment   int       // bytes; 0 if not set, or if the method has no pipeline
}

// Choose returns how a does the call that q describes. Its errors say what a user can change.
func (a Algorithm) Choose(q Query) (Choice, error) {
	if err := a.Check(); err != nil {
		return Choice{}, err
	}
	s := a.settings()
	if lack := s.lack(q); lack != "" && !s.automatic {
		return Choice{}, fmt.Errorf("algorithm %s %s; choose from %v",
			s.name, lack, s.family.those(func(d *definition) bool { return d.lack(q) == "" }))
	}
	if s.automatic || s.isSet[UpTo] && q.Bytes > s.values[UpTo] {
		a = s.family.pick(q, s.definition)
	}
	if a == (Algorithm{}) {
		if s.automatic {
			return Choice{}, fmt.Errorf("no algorithm can do this %s", q.Collective)
		}
		return Choice{}, fmt.Errorf("only algorithm %s can do this %s, so raise its %s to %d or leave that out",
			s.name, q.Collective, UpTo, q.Bytes)
	}

	a = a.Without(UpTo)
	chosen := a.settings()
	methods := chosen.methods
	if chosen.isSet[Radix] {
		methods = chosen.withRadix(chosen.values[Radix])
	}
	choice := Choice{Method: methods[q.Collective], Algorithm: a, Name: a.String()}
	if choice.Split == BySegment {
		choice.Segment = chosen.values[Segment]
	}
	return choice, nil
}

// Does reports whether a itself has a method for q's collective, order and unevenness.
func (a Algorithm) Does(q Query) bool { return a.settings().lack(q) == "" }

// lack says why d cannot do q, if it cannot.
func (d *definition) lack(q Query) string {
	switch m, ok := d.methods[q.Collective]; {
	case !ok && len(d.methods) == 1 && d.methods[SparseExchange].Protocol.Kind != 0:
		return "is a protocol of sparse exchange, and does no " + q.Collective.String()
	case !ok:
		return "has no " + q.Collective.String()
	case q.Uneven && !m.Uneven:
		return "has no " + q.Collective.String() + " for uneven counts"
	case m.Grouped && q.Order == RankOrder && !q.Placement.Consecutive():
		return "does not keep rank order, which this operation needs, unless each host has consecutive ranks"
	case !q.Collective.Reduces() || m.Order >= q.Order:
		return ""
	case q.Order == RankOrder:
		return "does not keep rank order, which this operation needs"
	}
	return "does not keep the fixed order that reproducible results need"
}

// pick returns the best member for q other than except, or none.
func (f *family) pick(q Query, except *definition) Algorithm {
	suits := func(a Algorithm) bool { return a.settings().definition != except && a.Does(q) }
	for a := range f.prefer(q) {
		if suits(a) {
			return a
		}
	}
	if i := slices.IndexFunc(f.members, suits); i >= 0 {
		return f.members[i]
	}
	return Algorithm{}
}

func (f *family) those(keep func(*definition) bool) []Algorithm {
	return slices.DeleteFunc(slices.Clone(f.members), func(a Algorithm) bool { return !keep(a.settings().definition) })
}
