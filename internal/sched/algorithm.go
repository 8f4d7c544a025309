package sched

// An Algorithm is a named family of methods, at most one for each collective. The zero value is none.
// It is opaque so that package algo can offer it to users without showing the schedule format.
type Algorithm struct{ def *definition }

type definition struct {
	name    string
	methods Methods
	choose  func(Query) Algorithm
}

// Methods holds how an algorithm does each collective that it supports.
type Methods map[Collective]Method

// A Method is how one algorithm does one collective.
type Method struct {
	Write func(*Builder)
	Split Split
	// Ordered is set if operands are combined in rank order, as an operation that does not commute needs.
	Ordered bool
}

// A Split says into how many messages a method cuts a block, which decides how long a slice of a large call is.
type Split uint8

// The ways to cut a block.
const (
	Whole Split = iota
	ByRank
	BySegment
)

// A Query describes a call by what all ranks know alike.
type Query struct {
	Collective Collective
	Ranks      int
	Bytes      int  // in one block
	Shared     bool // every pair of ranks shares memory
}

// Define returns an algorithm with these methods.
func Define(name string, methods Methods) Algorithm {
	return Algorithm{&definition{name: name, methods: methods}}
}

// DefineChoice returns an algorithm that stands for whichever choose picks.
func DefineChoice(name string, choose func(Query) Algorithm) Algorithm {
	return Algorithm{&definition{name: name, choose: choose}}
}

func (a Algorithm) String() string {
	if a.def == nil {
		return "none"
	}
	return a.def.name
}

// Resolve returns the algorithm that a stands for in this call.
func (a Algorithm) Resolve(q Query) Algorithm {
	if a.def != nil && a.def.choose != nil {
		return a.def.choose(q)
	}
	return a
}

// Method returns how a resolved algorithm does c, if it does.
func (a Algorithm) Method(c Collective) (Method, bool) {
	if a.def == nil {
		return Method{}, false
	}
	m, ok := a.def.methods[c]
	return m, ok
}
