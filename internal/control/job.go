package control

import (
	"context"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/tunnel"
)

// A job is the service's state for one ID. Its methods never block, and run under the service's lock.
type job struct {
	id           ID
	size         int                   // 0 until the first rank joins
	members      map[int]*member       // by rank: those that joined and are still there
	formed       bool                  // the table has gone out
	ended        *Refusal              // what a joiner is told once the job is over
	culprit      int                   // -1 while no rank is to blame
	host         int                   // -1 if no rank is in the service's process
	refused      map[int]bool          // the ranks that have been told why they cannot join
	lastWords    map[int][]byte        // of ranks that have left
	relays       map[int]*tunnel.Trunk // by rank
	name         string                // under which it was requested, if any
	expiry       *time.Timer           // nil unless it was requested
	done         context.Context       // ends when it has a culprit, or has ended
	setDone      context.CancelFunc
	onEnd        func(*job)
	leastSilence time.Duration // of its members, or 0
}

func newJobState(id ID, onEnd func(*job)) *job {
	j := &job{
		id: id, members: map[int]*member{}, culprit: NoRank, host: NoRank,
		refused: map[int]bool{}, lastWords: map[int][]byte{}, relays: map[int]*tunnel.Trunk{}, onEnd: onEnd,
	}
	j.done, j.setDone = context.WithCancel(context.Background())
	return j
}

var heard = Message{Kind: KindHeard}

// handle acts on a message from m, which has asked to join, and reports whether its session goes on.
func (j *job) handle(m *member, msg Message) bool {
	if j.members[m.rank] != m {
		return true // it crossed a refusal or a goodbye, which has yet to be delivered
	}
	switch {
	case msg.Kind == MessageKind(Left):
		j.keepLastWords(m, msg.Body)
		j.remove(m, Left)
		m.out.Finish(heard)
	case msg.Kind == KindLag:
		m.pulse.HearLag(LagIn(msg))
	case msg.Kind == KindAbsent:
		if !j.formed {
			absent := j.absentRanks()
			m.post(Message{Kind: msg.Kind, Body: []byte(absent[:min(len(absent), MaxNote)])}.Encode())
		}
	case msg.Kind == KindGiveUp && !j.formed:
		j.failForming(m.rank, Refuse(Abandoned, j.firstAbsent(), "gave up waiting"))
	case !j.formed || msg.Rank >= j.size || len(msg.Body) > MaxNote:
		return false
	case msg.Kind == KindHasTable:
		m.hasTable.Store(true)
	case msg.Kind == KindTell:
		j.tell(m, msg.Rank, msg.Body)
		m.post(heard.Encode())
	case msg.Kind == MessageKind(Noted):
		j.broadcast(Message{Kind: msg.Kind, Rank: m.rank, Body: msg.Body}, m)
		m.post(heard.Encode())
	case msg.Kind == MessageKind(Aborted):
		j.blame(msg)
		m.post(heard.Encode())
	case msg.Kind == MessageKind(Lost):
		// This process was silent for so long that m gave it up.
		if host := j.members[msg.Rank]; host != nil && host.hosts {
			j.expel(host, string(msg.Body))
		}
	default:
		return false
	}
	return true
}

// remove takes m out of the job, if it is in it, as Left or Lost.
func (j *job) remove(m *member, how EventKind) {
	if j.members[m.rank] != m {
		return
	}
	if !j.formed {
		j.failForming(m.rank, Refuse(RankLost, m.rank, "was lost while the job was forming"))
		return
	}
	j.forget(m)
	if news := (Message{Kind: MessageKind(how), Rank: m.rank}); how == Lost {
		j.blame(news)
	} else {
		j.broadcast(news, nil)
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
	// No timer of the kernel's will end its connections.
	if relay := j.relays[m.rank]; relay != nil {
		go relay.Close()
	}
	if m.conn != nil {
		_ = m.conn.SetDeadline(time.Now().Add(maxDrain))
	}
	j.forget(m)
	news := Message{Kind: MessageKind(Lost), Rank: m.rank, Body: []byte(why)}
	j.announceFailure(news)
	m.out.Finish(news, Goodbye())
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

// exited notes that a rank's process is gone, and returns its member if that is still in the job.
func (j *job) exited(rank int) *member {
	m := j.members[rank]
	if m == nil && !j.formed && j.ended == nil {
		j.culprit = rank
		j.end(Refuse(RankLost, rank, fmt.Sprintf("rank %d exited without joining the job", rank)))
	}
	return m
}

func (j *job) blame(news Message) {
	if j.culprit < 0 {
		j.culprit = news.Rank
		j.setDone()
		j.announceFailure(news)
	}
}

func (j *job) broadcast(msg Message, except *member) {
	encoded := msg.Encode()
	for _, m := range j.members {
		if m != except {
			m.post(encoded)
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
	j.ended, j.members, j.lastWords = reason, nil, nil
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
