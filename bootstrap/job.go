package bootstrap

import (
	"fmt"
	"strconv"
	"strings"
)

// A job is the service's state for one ID. Its methods never block, and run under the service's lock.
type job struct {
	id      ID
	size    int             // 0 until the first rank joins
	members map[int]*member // by rank: those that joined and are still there
	formed  bool            // the table has gone out
	ended   string          // what a joiner is told once the job is over
	culprit int             // -1 while no rank is to blame
	onEnd   func()
}

// handle acts on a message from m, and reports whether its session goes on.
func (j *job) handle(m *member, msg message) bool {
	if msg.kind == kindJoin && m.rank < 0 {
		j.join(m, msg)
		return true
	}
	if j.members[m.rank] != m {
		return msg.kind == kindGiveUp // it crossed a refusal, which has yet to be delivered
	}
	switch {
	case msg.kind == kindGiveUp && !j.formed:
		j.failForming(m.rank, "gave up waiting")
	case msg.kind == messageKind(Left):
		j.remove(m, Left)
		return false
	case msg.kind == messageKind(Noted) && j.formed:
		j.broadcast(message{kind: msg.kind, rank: m.rank, body: msg.body}, m)
	case msg.kind == messageKind(Aborted) && j.formed && msg.rank < j.size:
		j.blame(msg)
	default:
		return false
	}
	return true
}

func (j *job) join(m *member, msg message) {
	if err := checkJoin(msg); err != nil {
		m.refuse(err.Error())
		return
	}
	conflict := j.conflict(msg.rank, msg.size)
	switch {
	case j.ended != "":
		m.refuse(j.ended)
	case conflict != "":
		m.refuse(conflict)
		if !j.formed {
			j.end(conflict) // the others would wait for a rank that is not coming
		}
	default:
		m.rank, m.card = msg.rank, msg.body
		j.size, j.members[m.rank] = msg.size, m
		if len(j.members) == j.size {
			j.form()
		}
	}
}

// conflict says why a rank does not fit with those before it, or returns "".
func (j *job) conflict(rank, size int) string {
	if size != j.size {
		for other := range j.members {
			return fmt.Sprintf("sizes disagree: rank %d gave size %d and rank %d gave size %d; give all ranks the same size",
				other, j.size, rank, size)
		}
	}
	if j.formed || j.members[rank] != nil {
		return fmt.Sprintf("rank %d is used twice; give each process its own rank, and each job a new ID", rank)
	}
	return ""
}

func (j *job) form() {
	cards := make([][]byte, j.size)
	for rank, m := range j.members {
		cards[rank], m.card = m.card, nil
	}
	j.formed = true
	j.broadcast(message{kind: kindTable, body: encodeTable(cards)}, nil)
}

// remove takes m out of the job, if it is in it, as Left or Lost.
func (j *job) remove(m *member, how EventKind) {
	if j.members[m.rank] != m {
		return
	}
	if !j.formed {
		j.failForming(m.rank, "was lost while the job was forming")
		return
	}
	delete(j.members, m.rank)
	if news := (message{kind: messageKind(how), rank: m.rank}); how == Lost {
		j.blame(news)
	} else {
		j.broadcast(news, nil)
	}
	if len(j.members) == 0 {
		j.end("the job has ended; get a new ID for each job")
	}
}

// exited notes that a rank's process is gone, and returns its member if that is still in the job.
func (j *job) exited(rank int) *member {
	m := j.members[rank]
	if m == nil && !j.formed && j.ended == "" {
		j.culprit = rank
		j.end(fmt.Sprintf("rank %d exited without joining the job", rank))
	}
	return m
}

func (j *job) blame(news message) {
	if j.culprit < 0 {
		j.culprit = news.rank
		j.broadcast(news, nil)
	}
}

func (j *job) broadcast(msg message, except *member) {
	encoded := msg.encode()
	for _, m := range j.members {
		if m != except {
			m.post(encoded)
		}
	}
}

func (j *job) failForming(culprit int, what string) {
	j.culprit = culprit
	j.end(fmt.Sprintf("%s had not arrived when rank %d %s", j.absentRanks(), culprit, what))
}

// end closes the job to joiners, and gives the reason to any that are waiting.
func (j *job) end(reason string) {
	if j.ended != "" {
		return
	}
	for _, m := range j.members {
		if !j.formed {
			m.refuse(reason)
		}
	}
	j.ended, j.members = reason, nil
	j.onEnd()
}

// absentRanks lists the ranks that have not joined, as in "rank 3" or "ranks 1, 4-7".
func (j *job) absentRanks() string {
	const maxRuns = 32
	var runs []string
	unlisted := j.size - len(j.members)
	if unlisted == 1 {
		for rank := range j.size {
			if j.members[rank] == nil {
				return "rank " + strconv.Itoa(rank)
			}
		}
	}
	for rank := 0; rank < j.size && len(runs) < maxRuns; rank++ {
		first := rank
		for rank < j.size && j.members[rank] == nil {
			rank++
		}
		unlisted -= rank - first
		if rank-first > 2 {
			runs = append(runs, fmt.Sprintf("%d-%d", first, rank-1))
			continue
		}
		for ; first < rank; first++ {
			runs = append(runs, strconv.Itoa(first))
		}
	}
	list := "ranks " + strings.Join(runs, ", ")
	if unlisted > 0 {
		list += fmt.Sprintf(" and %d more", unlisted)
	}
	return list
}
