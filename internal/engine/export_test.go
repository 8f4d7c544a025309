package engine

import "fmt"

// Leftovers reads what has arrived, and lists what an engine with only its world open and no call running should not hold.
func (e *Engine) Leftovers() (list []string) {
	e.lock()
	defer e.unlock()
	e.progress()
	e.sweep()
	e.rouse()
	count := func(n int, what string, args ...any) {
		if n != 0 {
			list = append(list, fmt.Sprint(n, " ", fmt.Sprintf(what, args...)))
		}
	}
	count(len(e.teams)-1, "teams")
	count(len(e.requests), "requests")
	count(len(e.unsent), "unreported faults")
	count(len(e.active), "active peers")
	for _, p := range e.linked {
		count(p.unanswered, "unanswered offers to rank %d", p.rank)
		count(p.starving, "starved offers from rank %d", p.rank)
		count(p.held-p.owed, "bytes of rank %d's credit", p.rank)
		if p.anyAction() != nil || p.early.head != nil || p.filling != nil || p.viewing {
			count(1, "or more messages with rank %d", p.rank)
		}
	}
	return list
}

// MissingCredit returns how much of e's credit with a peer neither of them accounts for, once their link is quiet.
func (e *Engine) MissingCredit(peer *Engine) int {
	e.lock()
	spent := e.limits.window - e.peer(peer.Rank).credit
	e.unlock()
	peer.lock()
	defer peer.unlock()
	return spent - peer.peer(e.Rank).held
}

// WrapSlots puts the engine where a million teams would have.
func (e *Engine) WrapSlots() {
	e.lock()
	defer e.unlock()
	e.lastSlot = 0
}
