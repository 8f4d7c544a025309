package engine

import (
	"fmt"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// A Call describes one operation: a collective, a send or a receive.
type Call struct {
	Dst, Src   []byte
	Peer       int // or the root
	Tag        int
	Algorithm  sched.Algorithm // zero picks from the table
	Collective sched.Collective
	Send, Recv bool
	Type       datatype.Type
	Op         kernel.Op
}

// name returns the operation's name.
func (c *Call) name() string {
	switch {
	case c.Send:
		return "send"
	case c.Recv:
		return "receive"
	case c.Collective == 0:
		return "call"
	}
	return c.Collective.String()
}

// describe returns what the ranks of a collective must agree on.
func (c *Call) describe() string {
	text := c.name()
	if c.Collective == sched.Broadcast {
		text += fmt.Sprintf(" of %d %s", c.count(c.Dst), c.Type)
	} else if c.Collective != sched.Barrier {
		text += fmt.Sprintf(" of %d %s", c.count(c.Src), c.Type)
	}
	if c.Collective.Reduces() {
		text += " with " + c.Op.String()
	}
	if c.Collective.Rooted() {
		text += fmt.Sprintf(", root %d", c.Peer)
	}
	if c.Algorithm != (sched.Algorithm{}) {
		text += ", using " + c.Algorithm.String()
	}
	return text
}

func (c *Call) count(buf []byte) int { return len(buf) / c.Type.Size() }

// written returns the memory that the call may write on this rank.
func (c *Call) written(rank int) []byte {
	if c.Collective == sched.Reduce && c.Peer != rank || c.Collective == sched.Broadcast && c.Peer == rank {
		return nil
	}
	return c.Dst
}

// read returns the memory that the call may read.
func (c *Call) read() []byte {
	if c.Collective == sched.Broadcast {
		return c.Dst
	}
	return c.Src
}
