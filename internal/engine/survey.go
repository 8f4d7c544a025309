package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// A survey asks other ranks where they are. It goes apart from the links, so it reaches ranks that are in no call,
// or in one that has nothing to do with the asker. Only a call that has gone wrong, or has long stood still, makes one.
type survey struct {
	question
	team     *Team
	waiting  map[int]int // the members that have yet to answer, by their rank in the job
	answers  map[int]answer
	timer    *time.Timer
	conclude func(*survey)
}

// A question is about one round of one collective.
type question struct {
	ID                 uint64
	Why                purpose
	Team, Seq          uint64
	Round, Fingerprint uint32 // the fingerprint finds the call in a loop, if its own record has been overwritten
}

// A purpose lets ranks that are in the same trouble leave the asking to one of them.
type purpose uint8

const (
	forMismatch purpose = iota
	forAgreement
	forWarning // of a collective
	forMessageWarning
	forDeadline
	forLink
)

// An answer with no ID is the last words of a rank that has left, and answers any question.
type answer struct {
	ID      uint64
	Arrived bool
	Rounds  []round
	Calls   []string
	Lag     time.Duration // of its process
}

// A round is a rank's part in one round of a collective.
type round struct {
	Team, Seq          uint64
	Round, Fingerprint uint32
	Text               string
}

type surveys struct {
	openSurveys map[uint64]*survey
	lastSurvey  uint64
	departed    map[int]answer // the last words that have been heard, by rank in the job
}

func (t *task) question(why purpose) question {
	return question{Why: why, Team: t.team.id, Seq: t.seq, Round: t.round, Fingerprint: t.fingerprint}
}

func (t *Team) others() []int {
	ranks := make([]int, 0, t.Size)
	for rank := range t.Size {
		if rank != t.Rank {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// ask starts a survey of some members. Unless the team stops first, conclude is called when all have answered or the time is up.
func (t *Team) ask(members []int, q question, within time.Duration, conclude func(*survey)) *survey {
	e := t.engine
	e.lastSurvey++
	q.ID = e.lastSurvey
	s := &survey{question: q, team: t, waiting: map[int]int{}, answers: map[int]answer{}, conclude: conclude}
	var jobs []int
	for _, rank := range members {
		job := t.JobRank(rank)
		if lastWords, ok := e.departed[job]; ok {
			s.answers[rank] = lastWords
		} else {
			jobs, s.waiting[job] = append(jobs, job), rank
		}
	}
	e.openSurveys[q.ID], s.timer = s, e.later(within, s.end)
	e.background.Go(func() {
		news := News{Kind: Asked, Rank: e.Rank, Text: encoded(q)}
		for _, job := range jobs {
			e.Network.Tell(job, news)
		}
		if len(jobs) == 0 {
			e.locked(s.end)
		}
	})
	return s
}

// later calls f under the lock after a time, unless the engine has stopped.
func (e *Engine) later(wait time.Duration, f func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		e.locked(func() {
			if e.fault == nil {
				f()
			}
		})
	})
}

// turnAmong spreads the members over a time, so that the first to ask is heard before the others would.
func (t *Team) turnAmong(over time.Duration) time.Duration {
	return over / time.Duration(t.Size) * time.Duration(t.Rank)
}

func (s *survey) end() {
	if e := s.team.engine; e.openSurveys[s.ID] == s {
		delete(e.openSurveys, s.ID)
		s.timer.Stop()
		if s.team.fault == nil {
			s.conclude(s)
		}
	}
}

func encoded[T question | answer](value T) string {
	text, _ := json.Marshal(value) // these types have nothing that can fail
	return string(text)
}

// onAsked answers a question. That works after the engine has stopped, too.
func (e *Engine) onAsked(news News) {
	var q question
	if json.Unmarshal([]byte(news.Text), &q) != nil {
		return
	}
	var a answer
	e.locked(func() { a = e.answer(q, news.Rank) })
	e.Network.Tell(news.Rank, News{Kind: Answered, Rank: e.Rank, Text: encoded(a)})
}

func (e *Engine) answer(q question, asker int) answer {
	if q.Why == forLink && e.fault == nil && e.peers[asker] != nil {
		// The ping may be far back in the link, and this rank may not look again for a long time.
		p := e.peers[asker]
		p.pongDue = true
		e.flush(p)
		e.startReady()
		e.notice(p)
	}
	a := answer{ID: q.ID, Rounds: e.roundsFor(q), Arrived: true} // one that has closed the team is not awaited
	for _, t := range e.teams {
		if t.id == q.Team {
			a.Arrived = t.nextSeq > q.Seq
			t.overhear(q)
		}
	}
	if q.Why == forWarning || q.Why == forMessageWarning {
		a.Calls = e.history.lastCalls(q.Team)
	}
	if q.Why == forLink {
		a.Lag = heartbeat.Lag()
	}
	return a
}

// roundsFor returns what this rank has to say on a question, the most telling first.
func (e *Engine) roundsFor(q question) []round {
	if t := e.taskAt(q.Team, q.Seq); t != nil && t.round == q.Round {
		return []round{{q.Team, q.Seq, t.round, t.fingerprint, clipped(t.describe())}}
	}
	var best *record
	for r := range e.history.latestFirst {
		switch {
		case r.plan == nil || r.team != q.Team:
		case r.seq == q.Seq && (best == nil || best.seq != q.Seq || uint32(r.round) == q.Round):
			best = r
		case best == nil && q.Why == forMismatch && r.fingerprint == q.Fingerprint:
			best = r
		}
	}
	if best == nil {
		return nil
	}
	return []round{best.asRound()}
}

func (r *record) asRound() round {
	return round{r.team, r.seq, uint32(r.round), r.fingerprint, clipped(r.String())}
}

// taskAt returns the task of a collective that is in progress, or nil.
func (e *Engine) taskAt(team, seq uint64) *task {
	for _, r := range e.requests {
		for _, t := range r.tasks {
			if t.collective && t.left > 0 && t.seq == seq && t.team.id == team {
				return t
			}
		}
	}
	return nil
}

// lastWords returns what is to answer for this rank once it has left: its last collectives that differ.
func (e *Engine) lastWords() News {
	var a answer
	for r := range e.history.latestFirst {
		if r.plan == nil || slices.ContainsFunc(a.Rounds, func(known round) bool { return known.Fingerprint == r.fingerprint }) {
			continue
		}
		a.Rounds = append(a.Rounds, r.asRound())
		if len(encoded(a)) > MaxText {
			pop(&a.Rounds)
			break
		}
	}
	return News{Kind: Answered, Rank: e.Rank, Text: encoded(a)}
}

func (e *Engine) onAnswered(news News) {
	var a answer
	if json.Unmarshal([]byte(news.Text), &a) != nil {
		return
	}
	e.lock()
	defer e.unlock()
	if a.ID == 0 {
		e.departed[news.Rank] = a
	}
	for _, s := range e.openSurveys {
		if rank, asked := s.waiting[news.Rank]; asked && (a.ID == s.ID || a.ID == 0) {
			delete(s.waiting, news.Rank)
			s.answers[rank] = a
			if len(s.waiting) == 0 {
				s.end()
			}
		}
	}
}

// absent returns the members that had not begun the collective, and those that gave no answer.
func (s *survey) absent() (late, silent []int) {
	for rank, a := range s.answers {
		if !a.Arrived && a.ID != 0 {
			late = append(late, rank)
		}
	}
	slices.Sort(late)
	return late, slices.Sorted(maps.Values(s.waiting))
}
