package verify

import (
	"fmt"

	"github.com/tutti/tutti/internal/sched"
)

type envelope struct {
	from, to int
	tag      uint32
}

// pair finds the receive of every send.
func pair(ranks []*rank) error {
	receives := map[envelope]int{}
	for _, r := range ranks {
		for i, step := range r.steps {
			if step.Verb == sched.Recv || step.Verb == sched.RecvReduce {
				receives[envelope{step.Peer, r.number, step.Tag}] = i
			}
		}
	}
	for _, r := range ranks {
		for i, step := range r.steps {
			if step.Verb != sched.Send {
				continue
			}
			e := envelope{r.number, step.Peer, step.Tag}
			partner, ok := receives[e]
			if !ok {
				return fmt.Errorf("rank %d does not receive message %d from rank %d", e.to, e.tag, e.from)
			}
			if wanted := ranks[e.to].steps[partner].Dst.Len; wanted != step.Src.Len {
				return fmt.Errorf("rank %d sends %d bytes to rank %d, which expects %d", e.from, step.Src.Len, e.to, wanted)
			}
			r.state[i].partner = partner
			delete(receives, e)
		}
	}
	for e := range receives {
		return fmt.Errorf("rank %d does not send message %d to rank %d", e.from, e.tag, e.to)
	}
	return nil
}

// A meeting is a send and its receive.
type meeting struct {
	from, to   *rank
	send, recv int
}

// simulate runs the ranks in rounds. A message moves only when both its send and its receive are ready.
func simulate(ranks []*rank) (Cost, error) {
	var cost Cost
	for {
		for _, r := range ranks {
			if err := r.runLocal(); err != nil {
				return cost, err
			}
		}
		meetings := meet(ranks)
		if len(meetings) == 0 {
			break
		}
		cost.Rounds++
		for _, m := range meetings {
			sent := m.from.steps[m.send].Src
			m.to.state[m.recv].heardOf |= m.from.state[m.send].heardOf
			if err := m.to.run(m.recv, m.from.cells(sent)); err != nil {
				return cost, err
			}
			m.from.finish(m.send)
			m.from.sent += sent.Len
			cost.MostSent, cost.TotalSent = max(cost.MostSent, m.from.sent), cost.TotalSent+sent.Len
		}
	}
	for _, r := range ranks {
		if r.first < len(r.steps) {
			return cost, fmt.Errorf("deadlock: rank %d is stuck at step %d", r.number, r.first)
		}
	}
	return cost, nil
}

// meet picks the messages of one round: for each rank, its first send whose receiver is ready and free.
func meet(ranks []*rank) []meeting {
	var meetings []meeting
	var taken uint64
	for _, r := range ranks {
		for i := r.first; i < len(r.steps); i++ {
			if !r.ready(i) || r.steps[i].Verb != sched.Send {
				continue
			}
			if to, recv := ranks[r.steps[i].Peer], r.state[i].partner; taken>>to.number&1 == 0 && to.ready(recv) {
				taken |= 1 << to.number
				meetings = append(meetings, meeting{from: r, to: to, send: i, recv: recv})
				break
			}
		}
	}
	return meetings
}

func (r *rank) ready(i int) bool { return r.state[i].needs == 0 && !r.state[i].done }

func (r *rank) runLocal() error {
	for i := r.first; i < len(r.steps); i++ {
		if r.ready(i) && (r.steps[i].Verb == sched.Copy || r.steps[i].Verb == sched.Fence) {
			if err := r.run(i, r.cells(r.steps[i].Src)); err != nil {
				return err
			}
		}
	}
	return nil
}

// run does a step that stores incoming, or reduces with it.
func (r *rank) run(i int, incoming []cell) error {
	step := r.steps[i]
	dst := r.cells(step.Dst)
	for j := range dst {
		value := incoming[j].symbol
		unwritten := value.ranks == 0
		var err error
		if step.Verb == sched.RecvReduce {
			a, b := r.cells(step.Src)[j].symbol, value
			unwritten = unwritten || a.ranks == 0
			if step.Peer < r.number {
				a, b = b, a
			}
			value, err = combine(a, b)
		}
		if unwritten {
			return fmt.Errorf("rank %d: step %d reads unwritten memory", r.number, i)
		}
		if err != nil {
			return fmt.Errorf("rank %d: step %d %w", r.number, i, err)
		}
		dst[j].symbol = value
	}
	r.finish(i)
	return nil
}

func (r *rank) finish(i int) {
	r.state[i].done = true
	r.heardOf |= r.state[i].heardOf
	for _, next := range r.steps[i].Next {
		r.state[next].needs--
		r.state[next].heardOf |= r.state[i].heardOf
	}
	for r.first < len(r.steps) && r.state[r.first].done {
		r.first++
	}
}
