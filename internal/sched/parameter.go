package sched

import "fmt"

// A Parameter is a number that can be set on an algorithm.
type Parameter uint8

// The parameters.
const (
	Radix   Parameter = iota // how many ways a tree or a round branches
	Segment                  // bytes that a pipeline moves at a time
	UpTo                     // bytes in the longest block that the algorithm is used for
	parameters
)

// Parameters lists every parameter.
func Parameters() []Parameter { return []Parameter{Radix, Segment, UpTo} }

func (p Parameter) String() string { return [...]string{"radix", "segment", "upto"}[p] }

func (p Parameter) least() int { return [...]int{Radix: 2, Segment: 1, UpTo: 0}[p] }

// With returns a with a parameter set. It accepts any value; [Algorithm.Check] reports a bad one.
func (a Algorithm) With(p Parameter, value int) Algorithm {
	s := a.settings()
	s.values[p], s.isSet[p] = value, true
	return s.algorithm()
}

// Without returns a with a parameter left to its default.
func (a Algorithm) Without(p Parameter) Algorithm {
	s := a.settings()
	s.values[p], s.isSet[p] = 0, false
	return s.algorithm()
}

// StandardRadix returns the radix that a has unless one is set, or 0 if it takes none.
func (a Algorithm) StandardRadix() int { return a.settings().radix }

// Check reports a parameter that a does not have, or a bad value.
func (a Algorithm) Check() error {
	s := a.settings()
	for _, p := range Parameters() {
		switch {
		case !s.isSet[p]:
		case !s.has(p):
			return fmt.Errorf("algorithm %s takes no %s; leave it out, or choose from %v",
				s.name, p, s.family.those(func(d *definition) bool { return d.has(p) }))
		case s.values[p] < p.least():
			return fmt.Errorf("algorithm %s: %s must be at least %d", s, p, p.least())
		}
	}
	return nil
}

func (d *definition) has(p Parameter) bool {
	switch p {
	case Radix:
		return d.withRadix != nil
	case Segment:
		for _, m := range d.methods {
			if m.Split == BySegment {
				return true
			}
		}
		return false
	}
	return len(d.methods) > 0
}
