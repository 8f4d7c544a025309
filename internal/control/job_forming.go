package control

import (
	"fmt"

	"github.com/tutti/tutti/internal/base/ranklist"
)

// join takes m into the job or refuses it, and reports which.
func (j *job) join(m *member, e *entry, hosts bool) bool {
	conflict := j.conflict(e.Rank, e.Size)
	switch placeholder := j.members[e.Rank]; {
	case placeholder != nil && placeholder.conn == nil:
		m.hosts = hosts
		j.takeOver(m, placeholder)
		return true
	case j.id.shared() && (j.formed || j.refused[e.Rank]):
		// The next job has the same ID, and its ranks may start before this one's service has closed.
		m.refuse(Refuse(Unavailable, NoRank, fmt.Sprintf("the service belongs to a job that has had its rank %d", e.Rank)))
	case j.repeats && j.formed && j.members[e.Rank] == nil:
		m.refuse(Refuse(Unavailable, NoRank, "other ranks are still running the previous program"))
	case j.ended != nil:
		j.refuse(m, e.Rank, j.ended)
	case conflict != nil:
		j.refuse(m, e.Rank, conflict)
		if !j.formed {
			j.end(conflict) // the others would wait for a rank that is not coming
		}
	default:
		m.rank, m.card, m.hosts = e.Rank, e.Card, hosts
		j.size, j.members[m.rank] = e.Size, m
		m.post(message{Kind: kindEnrolled}.frame())
		j.introduceHost(m)
		if len(j.members) == j.size {
			j.form()
		}
		return true
	}
	return false
}

func (j *job) refuse(m *member, rank int, reason *Refusal) {
	j.refused[rank] = true
	m.refuse(reason)
}

// conflict says why a rank does not fit with those before it, or returns nil.
func (j *job) conflict(rank, size int) *Refusal {
	if size != j.size {
		for other := range j.members {
			return Refuse(Conflict, rank, fmt.Sprintf(
				"sizes disagree: rank %d gave size %d and rank %d gave size %d; give all ranks the same size",
				other, j.size, rank, size))
		}
	}
	if j.formed || j.members[rank] != nil {
		return Refuse(Conflict, rank, fmt.Sprintf(
			"rank %d is used twice; give each process its own rank, and each job a new ID", rank))
	}
	return nil
}

func (j *job) form() {
	cards := make([][]byte, j.size)
	for rank, m := range j.members {
		cards[rank], m.card = m.card, nil
	}
	j.formed = true
	j.broadcast(message{Kind: kindTable, Table: newTable(cards)}, nil)
}

// decline ends the job because a rank that it is waiting for cannot come.
func (j *job) decline(rank int, why string) {
	if !j.formed && j.ended == nil && j.members[rank] == nil {
		j.culprit, j.refused[rank] = rank, true
		j.end(Refuse(RankLost, rank, fmt.Sprintf("rank %d could not join: %s", rank, why)))
	}
}

// failForming ends the job because of culprit. The text of r says what that rank did.
func (j *job) failForming(culprit int, r *Refusal) {
	j.culprit = culprit
	r.Text = fmt.Sprintf("%s had not arrived when rank %d %s", j.absentRanks(), culprit, r.Text)
	j.end(r)
}

// absent returns the ranks that have not joined.
func (j *job) absent() (ranks []int) {
	for rank := range j.size {
		if j.members[rank] == nil {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (j *job) absentRanks() string { return ranklist.Format(j.absent()) }
