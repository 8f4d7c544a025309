package control

import (
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// A job is the service's state for one ID. Its methods never block, and run under the service's lock.
type job struct {
	id              ID
	size            int                    // 0 until the first rank joins
	members         map[int]*member        // by rank: those that joined and are still there
	formed          bool                   // the table has gone out
	ended           *Refusal               // what a joiner is told once the job is over
	culprit         int                    // NoRank while no rank is to blame
	host            int                    // NoRank if no rank is in the service's process
	refused         map[int]bool           // the ranks that have been told why they cannot join
	finalPayloads   map[int][]byte         // of ranks that have left
	relays          map[int]*tunnel.Tunnel // by rank
	name            string                 // under which it was requested, if any
	expiry          *time.Timer            // nil unless it was requested
	admission       admission
	repeats         bool            // see [Service.Repeat]
	exited          int             // the first rank whose process is known to be gone, or NoRank
	done            context.Context // ends when it has a culprit, or has ended
	setDone         context.CancelFunc
	onEnd           func(*job)
	shortestSilence time.Duration // the shortest of its members' limits, or 0
}

func newJobState(id ID, onEnd func(*job)) *job {
	j := &job{
		id: id, members: map[int]*member{}, culprit: NoRank, host: NoRank, exited: NoRank,
		refused: map[int]bool{}, finalPayloads: map[int][]byte{}, relays: map[int]*tunnel.Tunnel{}, onEnd: onEnd,
	}
	j.done, j.setDone = context.WithCancel(context.Background())
	return j
}

var ack = message{Kind: kindAck}.frame()

// handle acts on a message from m, which has asked to join, and reports whether its session goes on.
func (j *job) handle(m *member, msg message) bool {
	if j.members[m.rank] != m {
		return true // the rank sent it before it got its refusal or goodbye
	}
	switch kind := msg.Kind; {
	case kind == kindLeft:
		j.keepFinalPayload(m, msg)
		j.remove(m, kindLeft)
		m.out.finish(message{Kind: kindAck})
	case kind == kindDelay:
		m.heartbeats.HearLag(msg.Delay)
	case kind == kindAbsent:
		if !j.formed {
			m.post(message{Kind: kindAbsent, Body: truncate([]byte(j.absentRanks()))}.frame())
		}
	case kind == kindGiveUp && !j.formed:
		j.failForming(m.rank, Refuse(Abandoned, j.absent()[0], "gave up waiting"))
	case !j.formed || msg.Rank >= j.size: // only a job that has formed takes the rest
		return false
	case kind == kindHasTable:
		m.hasTable.Store(true)
	case kind == kindSend:
		j.send(m, msg.Rank, msg.Body)
		m.post(ack)
	case kind == kindPublish:
		j.broadcast(message{Kind: kindPublish, Rank: m.rank, Body: msg.Body}, m)
		m.post(ack)
	case kind == kindAborted:
		j.blame(message{Kind: kindAborted, Rank: msg.Rank, Body: msg.Body})
		m.post(ack)
	case kind == kindLost:
		// This process was silent for so long that m gave it up.
		if host := j.members[msg.Rank]; host != nil && host.hosts {
			j.expel(host, string(msg.Body))
		}
	default:
		return false
	}
	return true
}

// remove takes m out of the job, if it is in it, and announces that as kindLeft or kindLost.
func (j *job) remove(m *member, how messageKind) {
	if j.members[m.rank] != m {
		return
	}
	if !j.formed {
		j.failForming(m.rank, Refuse(RankLost, m.rank, "was lost while the job was forming"))
		return
	}
	j.forget(m)
	event := message{Kind: how, Rank: m.rank}
	if how == kindLost {
		j.blame(event)
	} else {
		j.broadcast(event, nil)
	}
}

// expel takes m out of the job, if it is in it, although its connection is open. All ranks hear why, even after
// an earlier failure, since no link closes to tell them.
func (j *job) expel(m *member, why string) {
	if j.members[m.rank] != m {
		return
	}
	if !j.formed {
		j.failForming(m.rank, Refuse(RankLost, m.rank, "was lost while the job was forming: it "+why))
		return
	}
	if j.culprit == NoRank {
		j.culprit = m.rank
		j.setDone()
	}
	// The rank may be stopped. Its kernel would then keep its connections open for ever.
	if relay := j.relays[m.rank]; relay != nil {
		go relay.Close()
	}
	if m.conn != nil {
		_ = m.conn.SetDeadline(time.Now().Add(maxDrain))
	}
	j.forget(m)
	event := message{Kind: kindLost, Rank: m.rank, Body: []byte(why)}
	j.announceFailure(event)
	m.out.finish(event, goodbye)
}

func (j *job) forget(m *member) {
	delete(j.members, m.rank)
	if m.rank == j.host {
		j.chooseHost()
	}
	if len(j.members) == 0 {
		j.end(Refuse(NoSuchJob, NoRank, "the job has ended; get a new ID for each job"))
	}
}

// blame announces a failure, if it is the job's first.
func (j *job) blame(event message) {
	if j.culprit == NoRank {
		j.culprit = event.Rank
		j.setDone()
		j.announceFailure(event)
	}
}

func (j *job) broadcast(msg message, except *member) {
	frame := msg.frame()
	for _, m := range j.members {
		if m != except {
			m.post(frame)
		}
	}
}

// end closes the job to joiners, and gives the reason to any that are waiting.
func (j *job) end(reason *Refusal) {
	if j.ended != nil {
		return
	}
	for rank, m := range j.members {
		if !j.formed {
			j.refuse(m, rank, reason)
		}
	}
	j.ended, j.members, j.finalPayloads = reason, nil, nil
	j.setDone()
	j.onEnd(j)
}

// outcome says how the job has ended.
func (j *job) outcome() string {
	switch {
	case j.formed && j.culprit != NoRank:
		return fmt.Sprintf("failed because of rank %d", j.culprit)
	case j.formed && j.ended.Reason == NoSuchJob:
		return "all ranks left"
	}
	return j.ended.Text
}

// send passes a payload on to one rank. If that rank has left, the sender gets its final payload instead.
func (j *job) send(from *member, to int, payload []byte) {
	if m := j.members[to]; m != nil {
		m.sends++
		m.lastSend[from.rank] = m.sends
		m.post(message{Kind: kindSend, Rank: from.rank, Body: payload}.frame())
	} else if final := j.finalPayloads[to]; final != nil {
		from.post(message{Kind: kindPublish, Rank: to, Body: final}.frame())
	}
}

// keepFinalPayload stores that of a leaving member, and answers with it the senders whose payloads the member has not handled.
func (j *job) keepFinalPayload(m *member, leaving message) {
	if len(leaving.Body) == 0 {
		return
	}
	j.finalPayloads[m.rank] = leaving.Body
	answer := message{Kind: kindPublish, Rank: m.rank, Body: leaving.Body}.frame()
	for rank, last := range m.lastSend {
		if sender := j.members[rank]; sender != nil && last > leaving.Handled {
			sender.post(answer)
		}
	}
}
