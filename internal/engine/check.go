package engine

import (
	"cmp"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
)

// A checked is how to run one valid call. It is zero for a plain send or receive.
type checked struct {
	plan    *plan.Plan   // of a collective, unless its operation has an outline
	program call.Program // of an operation
	run     call.Run     // from its admission until it starts
}

func (ch *checked) outline() *call.Outline {
	if ch.program == nil {
		return nil
	}
	return ch.program.Outline()
}

func (ch *checked) check(on *Comm, c *call.Call) (err error) {
	if err := c.Malformed(); err != nil {
		return err
	}
	ch.plan = nil
	if c.Extra != nil && c.Extra.Operation != nil {
		if ch.program, err = c.Extra.Operation.Prepare(*c, operand{on}); err != nil || ch.outline() != nil {
			return err
		}
	}
	ch.plan, err = on.plan(c)
	return err
}

// plan checks a call as it stands, and returns its plan if it is a collective.
func (c *Comm) plan(what *call.Call) (*plan.Plan, error) {
	if what.Collective == 0 {
		return nil, call.CheckMessage(what, c.Size)
	}
	return c.planner.Plan(what)
}

// fingerprint returns a number that two collectives share if their first messages could be taken for each other's.
func (ch *checked) fingerprint(c *call.Call) uint32 {
	if outline := ch.outline(); outline != nil {
		return outline.Fingerprint
	}
	if ch.plan == nil {
		return 0
	}
	return ch.plan.FingerprintOf(c)
}

// A checker validates groups of calls. It holds working memory, so each result is valid until the next.
// The caller must clear one that has an operation or a fault, since it would keep the user's buffers alive.
type checker struct {
	results  []checked // all but their plans are zero between groups
	overlaps call.Overlaps
}

func (k *checker) check(on *Comm, calls []call.Call) ([]checked, *call.Fault) {
	if len(k.results) < len(calls) {
		k.results = make([]checked, len(calls))
	}
	results := k.results[:len(calls)]
	for i := range calls {
		c, ch := &calls[i], &results[i]
		var err error
		switch {
		case c.Collective == 0 && c.Extra == nil && c.Elem != nil && c.Elem.Err == nil: // a shortcut for a plain message
			ch.plan, err = nil, call.CheckMessage(c, on.Size)
		case i > 0 && c.Alike(&calls[i-1]):
			ch.plan = results[i-1].plan
		default:
			err = ch.check(on, c)
		}
		if err != nil {
			return results, &call.Fault{Op: c.Name(), Peer: call.NoPeer, Err: err}
		}
	}
	if len(calls) == 1 || call.PlainlyApart(calls) {
		return results, nil
	}
	return results, k.checkApart(on, calls)
}

// checkApart refuses a group in which one call writes memory that another uses. A send and a receive may have
// buffers that start alike; the send then copies its buffer first.
func (k *checker) checkApart(on *Comm, calls []call.Call) *call.Fault {
	x := &k.overlaps
	x.Extents = x.Extents[:0]
	for i := range calls {
		outline := k.results[i].outline()
		if outline == nil {
			x.Extents = call.AppendUses(x.Extents, &calls[i], on.Rank, i)
			continue
		}
		for _, use := range outline.Uses {
			use.Owner = i
			x.Extents = append(x.Extents, use)
		}
	}
	var copies *sync.WaitGroup
	for a, b := range x.Clashes {
		send, recv := a.Owner, b.Owner
		if a.Written {
			send, recv = recv, send
		}
		if calls[send].Kind != call.Send || calls[recv].Kind != call.Recv || a.From != b.From {
			first, second := min(send, recv), max(send, recv)
			return &call.Fault{Op: calls[second].Name(), Peer: call.NoPeer, Err: call.Invalid(
				"calls %d (%s) and %d (%s) of the group overlap in memory that one of them writes; give each its own buffer",
				first+1, calls[first].Name(), second+1, calls[second].Name())}
		}
		copies = cmp.Or(copies, new(sync.WaitGroup))
		for _, i := range [...]int{send, recv} {
			c, extra := calls[i], calls[i].Extras()
			c.Extra = &extra
			switch {
			case extra.OnDevice:
				extra.CopyFirst = copies
			case i == send:
				extra.Operation = new(copyFirst)
			default:
				continue
			}
			if err := k.results[i].check(on, &c); err != nil {
				return &call.Fault{Op: c.Name(), Peer: call.NoPeer, Err: err}
			}
		}
	}
	return nil
}

// copyFirst is the operation of a plain send whose buffer a receive of its group overwrites. It is the shortest example of one.
type copyFirst struct {
	outline call.Outline
	send    call.Call
}

func (f *copyFirst) Prepare(c call.Call, on call.Comm) (call.Program, error) {
	f.send, f.send.Src, f.send.Extra = c, on.Memory(len(c.Src)), nil
	f.outline = call.Outline{Sent: len(c.Src), Memory: [][]byte{f.send.Src}}
	return f, nil
}

func (f *copyFirst) Outline() *call.Outline { return &f.outline }

func (f *copyFirst) Begin(c call.Call, _ call.Comm, _ uint64) (call.Run, error) {
	copy(f.send.Src, c.Src)
	return f, nil
}

func (f *copyFirst) Advance(t call.Task) bool {
	t.Start(f.send, nil)
	return false
}

func (*copyFirst) End() {}

// An operand is a communicator as an operation sees it.
type operand struct{ *Comm }

func (o operand) Group() *call.Group       { return &o.Comm.Group }
func (o operand) Host(rank int) int32      { return o.engine.Places[o.Members[rank]].Host }
func (o operand) EagerLimit() int          { return o.planner.EagerLimit }
func (o operand) Log() *zap.Logger         { return o.engine.Log }
func (o operand) Memory(bytes int) []byte  { return o.engine.executor.buffers.Get(bytes) }
func (o operand) Overlaps() *call.Overlaps { return &o.engine.checker.overlaps }

func (o operand) Check(c call.Call) (call.Program, uint32, error) {
	var ch checked
	if err := ch.check(o.Comm, &c); err != nil {
		return nil, 0, err
	}
	return ch.program, ch.fingerprint(&c), nil
}
