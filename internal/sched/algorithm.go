package sched

import (
	"fmt"
	"iter"
	"unique"
)

// An Algorithm is a named family of methods, at most one for each collective, and the parameters set on it.
// The zero value is none. Algorithms with the same definition and parameters are equal.
// It is opaque so that package algo can offer it to users without showing the schedule format.
type Algorithm struct{ handle unique.Handle[settings] }

type settings struct {
	*definition
	values [parameters]int
	isSet  [parameters]bool
}

type definition struct {
	name      string
	methods   Methods
	withRadix func(radix int) Methods // nil if there is no radix
	radix     int                     // unless one is set
	family    *family
	automatic bool // it stands for whichever of its family suits a call
}

// A family is the algorithms that an automatic one picks from.
type family struct {
	members []Algorithm
	prefer  func(Query) iter.Seq[Algorithm]
}

var none = definition{name: "none", family: &family{}}

// Define returns an algorithm with these methods.
func Define(name string, methods Methods) Algorithm {
	return settings{definition: &definition{name: name, methods: methods, family: none.family}}.algorithm()
}

// DefineRadix returns an algorithm whose methods depend on a radix, which is standard unless it is set.
func DefineRadix(name string, standard int, methods func(radix int) Methods) Algorithm {
	a := Define(name, methods(standard))
	a.settings().withRadix, a.settings().radix = methods, standard
	return a
}

// DefineChoice returns an algorithm that picks another for each call: the first that can do it among those that prefer
// yields, or else among all members. It also picks the replacement for a member when a call exceeds that member's [UpTo].
func DefineChoice(name string, members []Algorithm, prefer func(Query) iter.Seq[Algorithm]) Algorithm {
	f := &family{members: members, prefer: prefer}
	for _, a := range members {
		a.settings().family = f
	}
	return settings{definition: &definition{name: name, family: f, automatic: true}}.algorithm()
}

// Renamed returns an algorithm that acts as a does, and can be told from it.
func (a Algorithm) Renamed(name string) Algorithm {
	d := *a.settings().definition
	d.name = name
	return settings{definition: &d}.algorithm()
}

func (s settings) algorithm() Algorithm { return Algorithm{unique.Make(s)} }

func (a Algorithm) settings() settings {
	if a == (Algorithm{}) {
		return settings{definition: &none}
	}
	return a.handle.Value()
}

// String returns the name and the parameters that are set, as in "pipelined,radix=3,segment=32768".
func (a Algorithm) String() string { return a.settings().String() }

func (s settings) String() string {
	text := s.name
	for _, p := range Parameters() {
		if s.isSet[p] {
			text += fmt.Sprintf(",%s=%d", p, s.values[p])
		}
	}
	return text
}

// Forced reports whether a is one algorithm, and not none or one that stands for a choice.
func (a Algorithm) Forced() bool { return a != Algorithm{} && !a.settings().automatic }
