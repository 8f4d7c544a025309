package engine

import (
	"errors"
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/tuning"
)

// A Persistent is a persistent request: a group of calls that is checked once, to be started any number of times.
type Persistent struct {
	calls   []call.Call
	checked []checked
	places  []place
	table   *tuning.Table // under which they were planned
	active  bool
}

// Prepare checks calls and returns them as a persistent request. Other ranks take no part in it.
func (c *Comm) Prepare(calls []call.Call) (p *Persistent, fault *call.Fault) {
	p = &Persistent{calls: slices.Clone(calls)}
	c.engine.driver.Locked(func() {
		if c.status.halted || c.status.closed {
			fault = c.faultOf(nameOf(p.calls))
		} else if fault = p.plan(c); fault == nil {
			for i := range p.calls {
				p.places = append(p.places, c.ordinals.add(&p.calls[i], &p.checked[i]))
			}
		}
	})
	if fault == nil {
		return p, nil
	}
	if errors.Is(fault.Err, call.ErrFailed) {
		c.report(fault)
	}
	return nil, fault
}

func (p *Persistent) plan(c *Comm) *call.Fault {
	results, fault := c.engine.checker.check(c, p.calls)
	defer clear(results)
	if fault == nil {
		p.checked, p.table = slices.Clone(results), c.planner.Table()
	}
	return fault
}

// ready returns how to run the calls now.
func (p *Persistent) ready(c *Comm) (_ []checked, fault *call.Fault) {
	if p.active {
		return nil, &call.Fault{Op: nameOf(p.calls), Peer: call.NoPeer, Err: call.Invalid("these prepared calls are still running; wait for them first")}
	}
	if p.table != c.planner.Table() { // the other ranks need not have prepared theirs
		fault = p.plan(c)
	}
	return p.checked, fault
}

// maxFingerprints bounds the memory of a program that prepares ever new kinds of collective. Later kinds go unchecked.
const maxFingerprints = 1 << 14

// ordinals counts a communicator's persistent collectives by their fingerprints.
//
// Collectives pair up in the order of their starts, and MPI pairs persistent ones in the order of their preparation.
// Where the two orders disagree among collectives that are alike, no other check would see their data mix.
type ordinals map[uint32]*int

// A place is where a persistent collective stands among those that are alike. It is zero for any other call.
type place struct {
	index int
	count *int
}

func (os *ordinals) add(c *call.Call, ch *checked) place {
	if !c.Ordered() {
		return place{}
	}
	if *os == nil {
		*os = ordinals{}
	}
	fingerprint := ch.fingerprint(c)
	count := (*os)[fingerprint]
	if count == nil {
		if len(*os) == maxFingerprints {
			return place{}
		}
		count = new(int)
		(*os)[fingerprint] = count
	}
	*count++
	return place{*count - 1, count}
}

// ordinal returns the place of call i as its messages carry it, counted from 1 and modulo 255. p may be nil.
func (p *Persistent) ordinal(i int) p2p.Ordinal {
	if p == nil || p.places[i].count == nil {
		return 0
	}
	at := p.places[i]
	return p2p.Ordinal(((*at.count-1)%255+1)<<8 | (at.index%255 + 1))
}

// contradicts reports whether two ranks have started different ones of the same persistent collectives.
// A rank may prepare more than another, or none. A number that only one of the two has says nothing.
func contradicts(a, b p2p.Ordinal) bool {
	return a&0xff != b&0xff && max(a&0xff, b&0xff) <= min(a>>8, b>>8)
}
