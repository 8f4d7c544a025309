package engine

// NoReceipt is the receipt tag of a watch that sends none.
const NoReceipt = -1

// A watch lets a routine see who sends to it. The messages stay where they are, so that a long one can be received
// straight into its place once all lengths are known.
type watch struct {
	watcher    *action
	receiptTag int
	wanted     int // how many arrivals the next turn waits for, or 0
	arrivals   []Arrival
}

// Watch lists each message with this tag among the [Post.Arrivals], and answers it with an empty receipt,
// until [Post.EndWatch].
func (p *Post) Watch(tag, receiptTag int) {
	p.watcher, p.receiptTag = p.begin(watches, AnyPeer, tag, nil), receiptTag
}

// Await makes the next turn wait until the watch has seen n messages in all.
func (p *Post) Await(n int) {
	if n > len(p.arrivals) {
		p.wanted = n
		p.awaited++
	}
}

// EndWatch must come before the messages are received, and before the last turn ends.
func (p *Post) EndWatch() {
	p.watcher.in.unlink(p.watcher)
	p.idle, p.watcher = append(p.idle, p.watcher), nil
	p.task.left--
}

func (p *Post) startWatching(a *action) {
	e := p.task.team.engine
	for _, from := range e.linked {
		for early := from.early.head; early != nil; early = early.next {
			if a.wants(early.key) {
				p.see(from, early.size, early.fingerprint)
			}
		}
	}
	if p.task.team.fault == nil {
		e.addListener(a)
	}
}

// see notes a message that the watch is for.
func (p *Post) see(sender *peer, size int, fingerprint uint32) {
	from := p.task.team.rankOf(sender.rank)
	switch {
	case p.task.team.fault != nil || from == NoPeer: // a stranger's is stale, from a team that had this slot
		return
	case fingerprint != p.fingerprint:
		p.task.team.dispute(from, p.task.seq, p.task.round, fingerprint)
		return
	case p.receiptTag != NoReceipt:
		p.Send(from, p.receiptTag, nil)
	}
	p.arrivals = append(p.arrivals, Arrival{From: from, Bytes: size})
	if len(p.arrivals) == p.wanted {
		p.wanted = 0
		p.awaited--
		p.advance(true)
	}
}
