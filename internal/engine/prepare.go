package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/engine/tuning"
)

// A Group is a set of calls checked once, to be started any number of times.
type Group struct {
	calls  []Call
	plans  []*plan
	tuning *tuning.Table // under which they were made
	active bool
	places []place // one for each call
}

// Prepare checks calls and returns them as a group. Other ranks take no part in it.
func (t *Team) Prepare(calls []Call) (*Group, *Fault) {
	group, fault := t.prepare(calls)
	if fault != nil && errors.Is(fault.Err, ErrFailed) {
		t.report(fault)
	}
	return group, fault
}

func (t *Team) prepare(calls []Call) (*Group, *Fault) {
	t.engine.lock()
	defer t.engine.unlock()
	if t.fault != nil {
		return nil, t.faultOf(nameOf(calls))
	}
	group := &Group{calls: slices.Clone(calls)}
	if fault := t.planGroup(group); fault != nil {
		return nil, fault
	}
	for i, p := range group.plans {
		group.places = append(group.places, t.prepared.add(&calls[i], p))
	}
	return group, nil
}

func (t *Team) planGroup(g *Group) *Fault {
	plans, fault := t.check(g.calls)
	if fault != nil {
		return fault
	}
	for _, p := range plans {
		if p != nil && p.script != nil {
			p.script.prepared = true
		}
	}
	g.plans, g.tuning = slices.Clone(plans), t.tuning
	return nil
}

// maxPreparedKinds bounds the memory of a program that prepares ever new kinds of collective. Later kinds go unchecked.
const maxPreparedKinds = 1 << 14

// preparations counts a team's prepared collectives by their fingerprints.
//
// Collectives pair up in the order of their starts, and MPI pairs prepared ones in the order of their preparation.
// Where the two orders disagree among collectives that are alike, no other check would see their data mix.
type preparations map[uint32]*int

// A place is where a prepared collective stands among those that are alike. It is zero for any other call.
type place struct {
	index int
	count *int
}

func (ps *preparations) add(c *Call, p *plan) place {
	if c.Collective == 0 {
		return place{}
	}
	kind := p.kind(c)
	if *ps == nil {
		*ps = preparations{}
	}
	count := (*ps)[kind]
	if count == nil {
		if len(*ps) == maxPreparedKinds {
			return place{}
		}
		count = new(int)
		(*ps)[kind] = count
	}
	*count++
	return place{*count - 1, count}
}

// kind returns a number that two collectives share if their first messages could be taken for each other's.
func (p *plan) kind(c *Call) uint32 {
	switch {
	case p.errand != nil:
		return p.errand.whole.kind(c)
	case p.script == nil:
		return p.fingerprint ^ hashLengths(c.sharedParts()) ^ c.Extras().Salt
	}
	for i := range p.script.stages {
		if s := &p.script.stages[i]; s.plan != nil {
			return s.plan.kind(&s.call) ^ p.script.salt
		}
	}
	return p.script.salt
}

// An ordinal is a place as the messages of a collective carry it: "number 2 of 3", both counted from 1 and modulo 255.
type ordinal struct{ number, of uint8 }

// ordinal returns that of call i. The group may be nil.
func (g *Group) ordinal(i int) ordinal {
	if g == nil || g.places[i].count == nil {
		return ordinal{}
	}
	at := g.places[i]
	return ordinal{uint8(at.index%255 + 1), uint8((*at.count-1)%255 + 1)}
}

// contradicts reports whether two ranks have started different ones of the same prepared collectives.
// A rank may prepare more than another, or none. A number that only one of the two has says nothing.
func (o ordinal) contradicts(other ordinal) bool {
	return o.number != other.number && max(o.number, other.number) <= min(o.of, other.of)
}

// onDisorder acts on a message of another prepared collective than a's. The step never finishes.
func (t *task) onDisorder(a *action, theirs ordinal) {
	from := a.step.Peer
	t.team.failAll(Notice{Culprit: from, Class: Mismatch, Text: fmt.Sprintf(
		"collective %d, %s, is number %d of those alike that rank %d has prepared, and number %d on rank %d; "+
			"every rank must prepare its collectives in the same order, and start them in the same order",
		t.seq+1, t.describe(), t.ordinal.number, t.team.Rank, theirs.number, from)})
	a.role, a.buf, a.operand = spoilt, nil, nil
}
