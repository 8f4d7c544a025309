package device

import (
	"cmp"
	"fmt"
)

// ipc is the fabric of ranks on one host, which map each other's arenas. Processes on one GPU take turns, so no kernel
// waits for another's: each rank waits for its own queue, and then says so by a barrier on the host.
//
// Between calls all slots are free. A rank writes to a peer's before it knows that the peer is in the same call,
// which harms nothing: if it is not, the barrier fails.
type ipc struct {
	*arena
	rank  int
	peers []*mapping // by rank; nil for this one
}

// connectIPC proves that every pair of ranks can share memory.
func (s *session) connectIPC(w work, _ []card) (obstacle string, err error) {
	d, team := w.device, w.Team
	for rank := range team.Size {
		if hostOf(team, rank) != hostOf(team, 0) {
			return fmt.Sprintf("ranks 0 and %d are on different hosts", rank), nil
		}
	}
	var own error
	s.arena, own = d.newArena(team.Size, true)
	if obstacle, err = compare(w, own); obstacle != "" || err != nil {
		return obstacle, err
	}
	tickets, err := allGather(w, s.arena.exported.ticket)
	if err != nil {
		return "", err
	}
	f := &ipc{arena: s.arena, rank: team.Rank, peers: make([]*mapping, team.Size)}
	s.fabric = f
	for rank := 0; rank < team.Size && own == nil; rank++ {
		if rank == team.Rank {
			continue
		}
		f.peers[rank], own = d.open(w, tickets[rank])
		if own != nil {
			own = fmt.Errorf("rank %d's memory cannot be mapped: %w", rank, own)
		}
	}
	return compare(w, own)
}

func (f *ipc) memoryOf(rank int) []byte {
	if rank == f.rank {
		return f.memory
	}
	return f.peers[rank].memory
}

// peer returns the i-th rank that this one turns to. Each starts with a different one, to spread the load.
func (f *ipc) peer(i int) int { return (f.rank + i) % f.ranks }

func (f *ipc) run(c direct) error { return cmp.Or(c.do(), f.queue.wait()) }

func (f *ipc) collect(w work, out [][]byte, _, _ int) error {
	for i := range out {
		to := f.peer(i)
		f.queue.copy(f.slot(f.memoryOf(to), f.rank), out[to])
	}
	return f.release(w)
}

func (f *ipc) release(w work) error {
	if err := f.queue.wait(); err != nil {
		return err
	}
	return w.Barrier()
}

func (f *ipc) move(w work, out, in [][]byte, alike bool) error {
	slotFor := func(receiver int) int {
		if alike {
			return f.ranks
		}
		return receiver
	}
	for to, data := range out {
		if to != f.rank && len(data) > 0 {
			f.queue.copy(f.slot(f.memory, slotFor(to)), data)
			if alike {
				break
			}
		}
	}
	if err := f.release(w); err != nil {
		return err
	}
	f.queue.copy(in[f.rank], out[f.rank])
	for i := 1; i < f.ranks; i++ {
		from := f.peer(i)
		f.queue.copy(in[from], f.slot(f.memoryOf(from), slotFor(f.rank))[:len(in[from])])
	}
	return f.release(w)
}

func (f *ipc) close() {
	for _, m := range f.peers {
		m.release()
	}
}
