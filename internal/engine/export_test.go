package engine

import (
	"fmt"
	"reflect"
)

// Leftovers reads what has arrived, and lists what an engine with only its world open and no call running should not hold.
func (e *Engine) Leftovers() (list []string) {
	count := func(n int64, what string, args ...any) {
		if n != 0 {
			list = append(list, fmt.Sprint(n, " ", fmt.Sprintf(what, args...)))
		}
	}
	e.change(func() {
		e.catchUp()
		count(int64(len(e.comms.byContext)+len(e.comms.byID)-2), "communicators")
		count(int64(e.comms.requests.total()), "requests")
		count(int64(e.endpoint.Backlog()), "unexpected messages")
		for c := range e.comms.unreported {
			if c.buffer.unsent != nil {
				count(1, "unreported fault")
			}
		}
		if !e.endpoint.Idle() {
			count(1, "or more active peers")
		}
		for rank := range e.Size {
			count(e.peerField(rank, "requests"), "requests with rank %d", rank)
			count(e.peerField(rank, "out", "offered", "len"), "unanswered offers to rank %d", rank)
			count(e.peerField(rank, "credit", "starved"), "starved offers from rank %d", rank)
			count(e.peerField(rank, "credit", "held")-e.peerField(rank, "credit", "owed"), "bytes of rank %d's credit", rank)
			count(e.peerField(rank, "conn", "due"), "bytes of a frame from rank %d", rank)
		}
	})
	return list
}

// peerField reads a number of the endpoint's, which has no reason to export it.
func (e *Engine) peerField(rank int, path ...string) int64 {
	value := reflect.ValueOf(e.endpoint).Elem().FieldByName("peers").Index(rank).Elem()
	if !value.IsValid() {
		return 0
	}
	for _, name := range path {
		value = value.FieldByName(name)
	}
	return value.Int()
}

// MissingCredit returns how much of e's credit with a peer neither of them accounts for, once their link is quiet.
func (e *Engine) MissingCredit(peer *Engine) (missing int64) {
	e.change(func() {
		missing = e.peerField(peer.Rank, "credit", "window") - e.peerField(peer.Rank, "credit", "available")
	})
	peer.change(func() { missing -= peer.peerField(e.Rank, "credit", "held") })
	return missing
}

// WrapContextIDs puts the engine where a million communicators would have.
func (e *Engine) WrapContextIDs() { e.change(func() { e.comms.lastContext = 0 }) }
