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
	ended   *Refusal        // what a joiner is told once the job is over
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
		j.failForming(m.rank, Refusal{Abandoned, j.firstAbsent(), "gave up waiting"})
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
		m.refuse(&Refusal{Conflict, noRank, err.Error()})
		return
	}
	conflict := j.conflict(msg.rank, msg.size)
	switch {
	case j.ended != nil:
		m.refuse(j.ended)
	case conflict != nil:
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

// conflict says why a rank does not fit with those before it, or returns nil.
func (j *job) conflict(rank, size int) *Refusal {
	if size != j.size {
		for other := range j.members {
			return &Refusal{Conflict, rank, fmt.Sprintf(
				"sizes disagree: rank %d gave size %d and rank %d gave size %d; give all ranks the same size",
				other, j.size, rank, size)}
		}
	}
	if j.formed || j.members[rank] != nil {
		return &Refusal{Conflict, rank, fmt.Sprintf(
			"rank %d is used twice; give each process its own rank, and each job a new ID", rank)}
	}
	return nil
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
		j.failForming(m.rank, Refusal{RankLost, m.rank, "was lost while the job was forming"})
		return
	}
	delete(j.members, m.rank)
	if news := (message{kind: messageKind(how), rank: m.rank}); how == Lost {
		j.blame(news)
	} else {
		j.broadcast(news, nil)
	}
	if len(j.members) == 0 {
		j.end(&Refusal{NoSuchJob, noRank, "the job has ended; get a new ID for each job"})
	}
}

// exited notes that a rank's process is gone, and returns its member if that is still in the job.
func (j *job) exited(rank int) *member {
	m := j.members[rank]
	if m == nil && !j.formed && j.ended == nil {
		j.culprit = rank
		j.end(&Refusal{RankLost, rank, fmt.Sprintf("rank %d exited without joining the job", rank)})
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

// failForming ends the job because of what culprit did, which is the text of r.
func (j *job) failForming(culprit int, r Refusal) {
	j.culprit = culprit
	r.Text = fmt.Sprintf("%s had not arrived when rank %d %s", j.absentRanks(), culprit, r.Text)
	j.end(&r)
}

// end closes the job to joiners, and gives the reason to any that are waiting.
func (j *job) end(reason *Refusal) {
	if j.ended != nil {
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

func (j *job) firstAbsent() int {
	rank := 0
	for j.members[rank] != nil {
		rank++
	}
	return rank
}

// absentRanks lists the ranks that have not joined, as in "rank 3" or "ranks 1, 4-7".
func (j *job) absentRanks() string {
	const maxRuns = 32
	var runs []string
	unlisted := j.size - len(j.members)
	if unlisted == 1 {
		return "rank " + strconv.Itoa(j.firstAbsent())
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
