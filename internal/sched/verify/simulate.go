package verify

import (
	"fmt"
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

// pair finds the receive of every send. It relies on tags that count up, and checks that they do.
func pair(ranks []*rank) error {
	// The receives that still lack a send, as a queue for each receiver and sender. Steps count from 1.
	type queue struct {
		head int32
		tag  uint32
	}
	queues := make([]queue, len(ranks)*len(ranks))
	for _, r := range ranks {
		for i := len(r.steps) - 1; i >= 0; i-- {
			if step := &r.steps[i]; step.Peer < 0 || step.Peer >= len(ranks) {
				return fmt.Errorf("rank %d: step %d names rank %d", r.number, i, step.Peer)
			} else if step.Verb == sched.Recv || step.Verb == sched.RecvReduce {
				q := &queues[r.number*len(ranks)+step.Peer]
				r.state[i].behind, q.head = q.head, int32(i+1)
			}
		}
	}
	for _, r := range ranks {
		for i := range r.steps {
			send := &r.steps[i]
			if send.Verb != sched.Send {
				continue
			}
			to, q := ranks[send.Peer], &queues[send.Peer*len(ranks)+r.number]
			partner := q.head - 1
			if partner < 0 || send.Tag != q.tag || to.steps[partner].Tag != q.tag {
				return fmt.Errorf("rank %d does not receive message %d from rank %d", to.number, send.Tag, r.number)
			}
			if wanted := to.steps[partner].Dst.Len; wanted != send.Src.Len {
				return fmt.Errorf("rank %d sends %d bytes to rank %d, which expects %d", r.number, send.Src.Len, to.number, wanted)
			}
			r.state[i].partner = partner
			*q = queue{head: to.state[partner].behind, tag: q.tag + 1}
		}
	}
	for i, q := range queues {
		if q.head != 0 {
			return fmt.Errorf("rank %d does not send message %d to rank %d", i%len(ranks), q.tag, i/len(ranks))
		}
	}
	return nil
}

// A meeting is a send and its receive.
type meeting struct {
	from, to   *rank
	send, recv int32
}

// simulate runs the ranks in rounds. A message moves only when both its send and its receive are ready.
func simulate(ranks []*rank) (Cost, error) {
	for _, r := range ranks {
		for i := range r.state {
			r.offer(int32(i))
		}
	}
	var cost Cost
	var meetings []meeting
	for {
		for _, r := range ranks {
			if err := r.runLocal(); err != nil {
				return cost, err
			}
		}
		meetings = meet(meetings[:0], ranks)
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
		if i := slices.IndexFunc(r.state, func(s stepState) bool { return !s.done }); i >= 0 {
			return cost, fmt.Errorf("deadlock: rank %d is stuck at step %d", r.number, i)
		}
	}
	return cost, nil
}

// meet picks the messages of one round: for each rank, its first send whose receiver is ready and free.
func meet(meetings []meeting, ranks []*rank) []meeting {
	var taken uint64
	for _, r := range ranks {
		for at, i := range r.sends {
			if to, recv := ranks[r.steps[i].Peer], r.state[i].partner; taken>>to.number&1 == 0 && to.state[recv].needs == 0 {
				taken |= 1 << to.number
				meetings = append(meetings, meeting{from: r, to: to, send: i, recv: recv})
				r.sends = slices.Delete(r.sends, at, at+1)
				break
			}
		}
	}
	return meetings
}

// offer queues a step if it is ready. A receive just waits to be met.
func (r *rank) offer(i int32) {
	if r.state[i].needs != 0 {
		return
	}
	switch r.steps[i].Verb {
	case sched.Send:
		at, _ := slices.BinarySearch(r.sends, i)
		r.sends = slices.Insert(r.sends, at, i)
	case sched.Copy, sched.Combine, sched.Fence, sched.Multicast:
		r.local = append(r.local, i)
	}
}

func (r *rank) runLocal() error {
	for len(r.local) > 0 {
		i := r.local[len(r.local)-1]
		r.local = r.local[:len(r.local)-1]
		if err := r.run(i, nil); err != nil {
			return err
		}
	}
	return nil
}

// run does any step but a send. incoming is what a peer has sent.
func (r *rank) run(i int32, incoming []cell) error {
	step := &r.steps[i]
	dst, first, second := r.cells(step.Dst), r.cells(step.Src), r.cells(step.Src2)
	switch {
	case step.Verb == sched.Recv:
		first = incoming
	case step.Verb == sched.RecvReduce && step.TheirsFirst:
		first, second = incoming, first
	case step.Verb == sched.RecvReduce:
		second = incoming
	}
	for j := range dst {
		value := first[j].symbol
		var err error
		if len(second) > 0 {
			value, err = combine(value, second[j].symbol)
		} else if value.ranks == 0 {
			err = errUnwritten
		}
		if err != nil {
			return fmt.Errorf("rank %d: step %d %w", r.number, i, err)
		}
		dst[j].symbol = value
	}
	r.finish(i)
	return nil
}

func (r *rank) finish(i int32) {
	r.state[i].done = true
	r.heardOf |= r.state[i].heardOf
	for _, next := range r.steps[i].Next {
		r.state[next].needs--
		r.state[next].heardOf |= r.state[i].heardOf
		r.offer(next)
	}
}
