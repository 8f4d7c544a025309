package device

import (
	"cmp"
	"fmt"
)

// ipc is the fabric of ranks on one host, which map each other's workspaces. Processes on one GPU are time-sliced, so no kernel
// waits for another's: each rank waits for its own queue, and then says so by a barrier on the host.
//
// Between calls all slots are free. A rank writes to a peer's before it knows that the peer is in the same call,
// which harms nothing: if it is not, the barrier fails.
type ipc struct {
	*workspace
	rank  int
	peers []*mapping // by rank; nil for this one
}

// connectIPC has every rank map the workspace of every other and write to it, or says why one cannot.
func (s *commState) connectIPC(ex *execution, _ []capabilities) (reason string, err error) {
	d := ex.device
	for rank := range ex.Size {
		if ex.comm.Host(rank) != ex.comm.Host(0) {
			return fmt.Sprintf("ranks 0 and %d are on different hosts", rank), nil
		}
	}
	var own error
	s.workspace, own = d.newWorkspace(ex.Group, true)
	if reason, err = shareError(ex, own); reason != "" || err != nil {
		return reason, err
	}
	handles, err := allGather(ex, s.workspace.exported.handle)
	if err != nil {
		return "", err
	}
	f := &ipc{workspace: s.workspace, rank: ex.Rank, peers: make([]*mapping, ex.Size)}
	s.fabric = f
	for rank := 0; rank < ex.Size && own == nil; rank++ {
		if rank == ex.Rank {
			continue
		}
		f.peers[rank], own = d.open(ex, handles[rank])
		if own != nil {
			own = fmt.Errorf("rank %d's memory cannot be mapped: %w", rank, own)
		}
	}
	if own == nil {
		own = inTrial(f.sendSample())
	}
	if reason, err = shareError(ex, own); reason != "" || err != nil {
		return reason, err
	}
	return shareError(ex, inTrial(f.checkFold(0, f.ranks)))
}

// sendSample puts it into this rank's slot on every rank.
func (f *ipc) sendSample() error {
	for rank := range f.ranks {
		f.queue.copy(f.sampleIn(f.memoryOf(rank), f.rank), f.sampleIn(f.memory, f.ranks))
	}
	return f.queue.wait()
}

func (f *ipc) memoryOf(rank int) []byte {
	if rank == f.rank {
		return f.memory
	}
	return f.peers[rank].memory
}

// peer returns the i-th rank that this one copies to or from. Each rank starts with a different one, to spread the load.
func (f *ipc) peer(i int) int { return (f.rank + i) % f.ranks }

func (f *ipc) run(c *direct) error {
	if err := c.compile(); err != nil {
		return err
	}
	return cmp.Or(c.do(), f.queue.wait())
}

func (f *ipc) collect(ex *execution, out [][]byte, _, _ int) error {
	for i := range out {
		to := f.peer(i)
		f.queue.copy(f.slot(f.memoryOf(to), f.rank), out[to])
	}
	return f.release(ex)
}

func (f *ipc) release(ex *execution) error {
	if err := f.queue.wait(); err != nil {
		return err
	}
	return ex.Barrier()
}

func (f *ipc) move(ex *execution, out, in [][]byte, alike bool) error {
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
	if err := f.release(ex); err != nil {
		return err
	}
	f.queue.copy(in[f.rank], out[f.rank])
	for i := 1; i < f.ranks; i++ {
		from := f.peer(i)
		f.queue.copy(in[from], f.slot(f.memoryOf(from), slotFor(f.rank))[:len(in[from])])
	}
	return f.release(ex)
}

func (f *ipc) close() {
	for _, m := range f.peers {
		m.release()
	}
	f.workspace.close()
}
