package bench

import (
	"context"
	"slices"

	"github.com/tutti/tutti/comm"
)

// noMessage is the count for a rank that is sent nothing, since 0 means an empty message.
const noMessage = -1

// A denseExchange is the baseline: what a program would do if there were no sparse exchange. It reuses all its memory.
type denseExchange struct {
	comm                   *comm.Comm
	sendCounts, recvCounts []int
	sendParts, recvParts   [][]byte
	inbox                  comm.Inbox[byte] // filled here, so that one check serves all protocols
}

func newDenseExchange(c *comm.Comm) *denseExchange {
	ranks := c.Size()
	return &denseExchange{
		comm:       c,
		sendCounts: make([]int, ranks), recvCounts: make([]int, ranks),
		sendParts: make([][]byte, ranks), recvParts: make([][]byte, ranks),
	}
}

func (d *denseExchange) exchange(ctx context.Context, to []int, parts [][]byte) error {
	for rank := range d.sendCounts {
		d.sendCounts[rank], d.sendParts[rank] = noMessage, nil
	}
	for i, rank := range to {
		d.sendCounts[rank], d.sendParts[rank] = len(parts[i]), parts[i]
	}
	if err := d.comm.Do(ctx, comm.AllToAll(d.recvCounts, d.sendCounts)); err != nil {
		return err
	}
	d.makeRoom()
	return d.comm.Do(ctx, comm.AllToAllV(d.recvParts, d.sendParts))
}

// makeRoom divides the inbox into parts of the counts that were received.
func (d *denseExchange) makeRoom() {
	total := 0
	for _, count := range d.recvCounts {
		total += max(count, 0)
	}
	in := &d.inbox
	in.Sources, in.Parts, in.Data = in.Sources[:0], in.Parts[:0], slices.Grow(in.Data[:0], total)[:total]
	clear(d.recvParts)
	rest := in.Data
	for rank, count := range d.recvCounts {
		if count != noMessage {
			d.recvParts[rank], rest = rest[:count], rest[count:]
			in.Sources, in.Parts = append(in.Sources, rank), append(in.Parts, d.recvParts[rank])
		}
	}
}
