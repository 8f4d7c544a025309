package engine

import (
	"errors"
	"slices"
	"time"
)

// A Dealing is what the calls of a rank have had to do with one peer, within collectives too.
type Dealing struct {
	Bytes  int64 // of the messages sent to it
	Waited time.Duration
}

// CountDealings starts that count, on an engine that has observers and that the program does not have yet.
func (e *Engine) CountDealings() {
	e.lock()
	defer e.unlock()
	e.dealings = make([]Dealing, e.Size)
}

// Inspect calls f under the lock, so that no observer is running. Unless the world is open, over is set, and failure is
// why it has failed, or nil if it was closed.
func (e *Engine) Inspect(f func(byRank []Dealing, over bool, failure error)) {
	e.lock()
	defer e.unlock()
	var failure error
	if e.fault != nil && !errors.Is(e.fault.Err, ErrClosed) {
		failure = e.fault.Err
	}
	f(e.dealings, e.fault != nil, failure)
}

func (e *Engine) countSent(to int32, bytes int) {
	if e.dealings != nil {
		e.dealings[to].Bytes += int64(bytes)
	}
}

// A lull is a time in which the program waits, and nothing moves.
type lull struct {
	since time.Duration // 0 if there is none
	peer  int
}

// beginLull does nothing in the first polls, to keep the clock off the path of a quick answer.
func (e *Engine) beginLull(l *lull, r *Request, idle *idleness) {
	if l.since == 0 && r != nil && (idle.polls >= pollsPerClock || e.Crowded || e.pumped) {
		l.since, l.peer = e.Clock(), NoPeer
		for _, t := range e.waitedIn(r).tasks {
			if rank := t.awaited(); rank != NoPeer && (l.peer == NoPeer || t.call.Kind != Send) {
				l.peer = t.team.JobRank(rank)
				if t.call.Kind != Send {
					return
				}
			}
		}
	}
}

func (e *Engine) endLull(l *lull, r *Request) {
	if length := e.Clock() - l.since; l.peer != NoPeer {
		e.dealings[l.peer].Waited += length
	} else {
		e.waitedIn(r).unblamed += length
	}
	l.since = 0
}

// waitedIn returns r, or a request that it stands in for.
func (e *Engine) waitedIn(r *Request) *Request {
	if len(r.tasks) == 0 {
		if i := slices.IndexFunc(e.requests, func(r *Request) bool { return r.awaited }); i >= 0 {
			return e.requests[i]
		}
	}
	return r
}
