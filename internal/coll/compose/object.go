package compose

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// An Object is the Go value of a call that sends or receives one as an encoding.
type Object struct {
	Type   *element.Type // only its name and ID
	Target []byte        // the caller's variable, or nil if there is none
	Encode func() ([]byte, error)
	// Decode sets the variable, or returns the index of the encoding that does not suit it.
	Decode func(encodings [][]byte) (int, error)
}

// excuse starts what a rank sends in place of a value that it cannot encode, so that the others fail too. No encoding starts so.
const excuse = "cannot encode"

// An objectCall is the state of one. It is also the [call.Inbox] of a receive.
type objectCall struct {
	*Object
	own      []byte
	received [][]byte
	from     int // the sender of the first of those
}

func writeObject(s *script, c call.Call, object *Object) error {
	o, reads, writes := &objectCall{Object: object}, c.Reads(s.Rank), c.Writes(s.Rank)
	empty := c
	if c.Collective == sched.Gather || c.Collective == sched.AllGather {
		empty = uneven(c, make([][]byte, s.Size), nil)
	}
	switch err := s.Check(empty); {
	case err != nil:
		return err
	case c.Mode == call.Buffered:
		return call.Invalid("an object has no length until it is sent, so it cannot be Buffered; use Start")
	case o.Target == nil && (writes || c.Collective == sched.Broadcast):
		return call.Invalid("the pointer is nil; give the address of a variable")
	case writes || c.Collective == sched.Broadcast:
		s.Uses(0, o.Target, nil, writes)
	}
	if reads {
		s.Local(o.encode)
	}
	switch c.Kind {
	case call.Send:
		s.Later(func(s *script) {
			c.Src = o.own
			s.Run(c)
		})
	case call.Recv:
		c.Extra = &call.Extra{Inbox: o}
		s.Run(c)
	default:
		o.writeCollective(s, c)
	}
	s.last = func() error { return o.finish(s.Rank) }
	return nil
}

func (o *objectCall) encode() {
	var err error
	if o.own, err = o.Encode(); err != nil {
		o.own = fmt.Appendf(nil, "%s its %s: %.1000v", excuse, o.Type, err)
	}
}

func isExcuse(data []byte) bool { return bytes.HasPrefix(data, []byte(excuse)) }

// writeCollective tells all ranks the lengths, and then moves the encodings. If any is an excuse, all get the first of those instead.
func (o *objectCall) writeCollective(s *script, c call.Call) {
	s.Agree("as an object")
	if c.Collective == sched.Gather {
		s.Agree("root %d", c.Peer)
	}
	s.AgreeOnType(o.Type)
	lengths, first := make([]int64, s.Size), 0 // negative for an excuse
	own := lengths[s.Rank:][:1]
	exchange := call.Call{Collective: sched.AllGather, Elem: element.Of[int64](), Src: element.Bytes(own)}
	if c.Collective == sched.Broadcast {
		lengths, first = own, c.Peer
		exchange.Collective, exchange.Peer, exchange.Src = sched.Broadcast, c.Peer, nil
	}
	exchange.Dst = element.Bytes(lengths)
	s.Local(func() {
		if own[0] = int64(len(o.own)); isExcuse(o.own) {
			own[0] = -own[0]
		}
	})
	s.Run(exchange)
	s.Later(func(s *script) {
		data, lengths := c, lengths
		o.from = first
		if i := slices.IndexFunc(lengths, func(n int64) bool { return n < 0 }); i >= 0 {
			o.from += i
			data, lengths = call.Call{Collective: sched.Broadcast, Elem: c.Elem, Peer: o.from}, []int64{-lengths[i]}
		}
		if o.received = nil; data.Writes(s.Rank) {
			if _, s.err = totalOf(lengths, c.Elem); s.err != nil {
				return
			}
			for _, n := range lengths {
				o.received = append(o.received, s.Memory(int(n)))
			}
		}
		switch {
		case data.Collective != sched.Broadcast:
			data = uneven(data, o.received, nil)
			data.Src = o.own
		case data.Writes(s.Rank):
			data.Dst = o.received[0]
		default:
			data.Dst = o.own
		}
		s.Run(data)
	})
}

func (o *objectCall) finish(rank int) error {
	own, received := o.own, o.received
	o.own, o.received = nil, nil // a persistent request must not keep them
	switch {
	case len(received) > 0 && isExcuse(received[0]):
		return call.Blame(o.from, call.Invalid("rank %d %s", o.from, received[0]))
	case isExcuse(own):
		return call.Invalid("rank %d %s", rank, own)
	case len(received) == 0:
		return nil
	}
	if i, err := o.Decode(received); err != nil {
		return call.Blame(o.from+i, fmt.Errorf("%w: cannot decode what rank %d sent: %w", call.ErrMismatch, o.from+i, err))
	}
	return nil
}

func (o *objectCall) Elem() *element.Type { return element.Encoded }
func (o *objectCall) Self() []byte        { return nil }
func (o *objectCall) Memory() []byte      { return nil }
func (o *objectCall) Reset(int, bool)     {}

func (o *objectCall) Add(source, size int) []byte {
	o.from, o.received = source, [][]byte{make([]byte, size)}
	return o.received[0]
}
