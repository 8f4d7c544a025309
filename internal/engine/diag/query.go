package diag

import (
	"maps"
	"slices"
	"time"
)

// A Message is a status query or its reply, from a rank of the job. It goes apart from the links, so it reaches ranks that
// are in no call, or in one that has nothing to do with the asker. Only a call that has gone wrong, or has long stood still, makes one.
type Message struct {
	From  int
	Query *Query `json:",omitempty"`
	Reply *Reply `json:",omitempty"`
}

// A Query asks a rank where it is. The fingerprint finds the call in a loop, if that call's own record has been overwritten.
type Query struct {
	ID  uint64
	Why Purpose
	Position
}

// A Purpose lets ranks that are in the same trouble leave the asking to one of them.
type Purpose uint8

const (
	forMismatch Purpose = iota
	forAgreement
	forWarning // of a collective
	forMessageWarning
	forDeadline
	forLink
)

// A Reply with no ID is the final one of a rank that has left, and answers any query.
type Reply struct {
	ID      uint64
	Arrived bool
	Rounds  []Round
	Calls   []string
	Lag     time.Duration // of its process
}

// A Round is a rank's part in one round of a collective.
type Round struct {
	Position
	Text string
}

// An inquiry is a query that this rank has put to some members.
type inquiry struct {
	Query
	comm     Comm
	state    *commState
	waiting  map[int]int // the members that have yet to reply, by their rank in the job
	replies  map[int]Reply
	conclude func(*inquiry)
}

// ask puts a query to some members, or with none to all others. Unless the communicator stops first, conclude is called
// when all have replied or the time is up.
func (m *Monitor) ask(c Comm, members []int, q Query, within time.Duration, conclude func(*inquiry)) *inquiry {
	m.lastQuery++
	q.ID = m.lastQuery
	in := &inquiry{Query: q, comm: c, state: m.stateOf(c), waiting: map[int]int{}, replies: map[int]Reply{}, conclude: conclude}
	g := c.Group()
	if members == nil {
		for rank := range g.Size {
			if rank != g.Rank {
				members = append(members, rank)
			}
		}
	}
	var to []int
	for _, rank := range members {
		job := int(g.Members[rank])
		if final, ok := m.final[job]; ok {
			in.replies[rank] = final
		} else {
			to, in.waiting[job] = append(to, job), rank
		}
	}
	if to == nil {
		within = 0
	} else {
		m.do(Send{to, Message{From: m.cfg.Rank, Query: &q}})
	}
	m.queries[q.ID] = in
	m.after(within, func() { m.end(in) })
	return in
}

func (m *Monitor) end(in *inquiry) {
	if m.queries[in.ID] == in {
		delete(m.queries, in.ID)
		if m.comms[in.comm] == in.state {
			in.conclude(in)
		}
	}
}

func (msg Message) handle(m *Monitor) {
	switch {
	case msg.Query != nil:
		m.do(Send{[]int{msg.From}, Message{From: m.cfg.Rank, Reply: m.answer(*msg.Query, msg.From)}})
	case msg.Reply == nil:
	case msg.Reply.ID == 0:
		m.final[msg.From] = *msg.Reply
		for _, in := range m.queries {
			m.onReply(in, msg)
		}
	case m.queries[msg.Reply.ID] != nil:
		m.onReply(m.queries[msg.Reply.ID], msg)
	}
}

func (m *Monitor) onReply(in *inquiry, msg Message) {
	if rank, asked := in.waiting[msg.From]; asked {
		delete(in.waiting, msg.From)
		in.replies[rank] = *msg.Reply
		if len(in.waiting) == 0 {
			m.end(in)
		}
	}
}

func (m *Monitor) answer(q Query, asker int) *Reply {
	reply := &Reply{ID: q.ID, Arrived: true} // a rank that has closed the communicator is not awaited
	if q.Why == forLink {
		// The ping may be far back in the link, and this rank may not look again for a long time.
		m.do(Ping{Rank: asker, Pong: true})
		reply.Lag = m.cfg.Lag()
		return reply
	}
	var current *Call
	if c := m.view.Comm(q.Comm); c != nil {
		reply.Arrived, current = c.Begun(q.Seq), c.Collective(q.Seq)
		m.overhear(c, current, q)
	}
	if current != nil && current.Round == q.Round {
		reply.Rounds = []Round{{current.Position, clipped(current.Text)}}
	} else if r := m.find(q); r != nil {
		reply.Rounds = []Round{r.asRound()}
	}
	if q.Why == forWarning || q.Why == forMessageWarning {
		reply.Calls = m.activity(q.Comm)
	}
	return reply
}

// overhear spares this rank a query that another is making.
func (m *Monitor) overhear(c Comm, current *Call, q Query) {
	switch {
	case q.Why == forWarning:
		m.stateOf(c).warnedAt, m.stateOf(c).warnedOfCollectiveAt = m.ticks, m.ticks
	case q.Why == forMessageWarning:
		m.stateOf(c).warnedAt = m.ticks
	case current == nil || current.Round != q.Round:
	case q.Why == forAgreement:
		current.Request.Watch().compared = true
	case q.Why == forDeadline:
		current.Request.Watch().overheard = true
	}
}

// absent returns the members that had not begun the collective, and those that gave no reply.
func (in *inquiry) absent() (late, silent []int) {
	for rank, reply := range in.replies {
		if !reply.Arrived && reply.ID != 0 {
			late = append(late, rank)
		}
	}
	slices.Sort(late)
	return late, slices.Sorted(maps.Values(in.waiting))
}
