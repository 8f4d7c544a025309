package device

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// joinWithin is how long NCCL may take to connect the ranks, and compareEvery how often they compare notes meanwhile.
	joinWithin   = 3 * time.Minute
	compareEvery = 50 * time.Millisecond
)

func (s *session) connectNCCL(w work, cards []card) (obstacle string, err error) {
	obstacle = firstExcuse(cards, func(c *card) *excuse { return &c.NoNCCL })
	if obstacle != "" {
		return obstacle, nil
	}
	owners := map[[16]byte]int{}
	for rank, c := range cards {
		if other, shared := owners[c.Identity]; shared {
			return fmt.Sprintf("ranks %d and %d share a GPU", other, rank), nil
		}
		owners[c.Identity] = rank
	}
	library, _ := w.device.nccl() // this rank's card had no excuse
	var id cuda.ID
	var own error
	s.arena, own = w.device.newArena(w.Team.Size, false)
	if own == nil && w.Team.Rank == 0 {
		id, own = library.NewID()
	}
	if obstacle, err = compare(w, own); obstacle != "" || err != nil {
		return obstacle, err
	}
	if err := w.Do(engine.Call{Collective: sched.Broadcast, Elem: element.Byte, Dst: id[:]}); err != nil {
		return "", err
	}
	runtime.LockOSThread() // as for any call of NCCL's
	defer runtime.UnlockOSThread()
	clique, own := library.Join(id, w.Team.Rank, w.Team.Size)
	if obstacle, err = awaitJoin(w, clique, own); obstacle == "" && err == nil {
		s.fabric = &nccl{arena: s.arena, rank: w.Team.Rank, clique: clique}
	} else if own == nil {
		// It touches no buffer, and may wait for sockets that the call must not.
		w.device.holders.Go(func() { _ = clique.Abort() })
	}
	return obstacle, err
}

// awaitJoin returns when all ranks have joined, or one has failed to, which NCCL may never tell the others.
func awaitJoin(w work, clique cuda.Clique, own error) (obstacle string, err error) {
	type note struct {
		Ready  bool
		Failed excuse
	}
	for start, ready := time.Now(), false; ; {
		for until := time.Now().Add(compareEvery); own == nil && !ready && time.Now().Before(until); {
			ready, own = clique.Poll()
			if !ready {
				time.Sleep(time.Millisecond)
			}
		}
		if own == nil && !ready && time.Since(start) > joinWithin {
			own = errors.New("it has not connected in " + joinWithin.String() + "; see why with NCCL_DEBUG=INFO")
		}
		notes, err := allGather(w, note{ready, excuseFor(own)})
		obstacle = firstExcuse(notes, func(n *note) *excuse { return &n.Failed })
		if err != nil || obstacle != "" || !slices.ContainsFunc(notes, func(n note) bool { return !n.Ready }) {
			return obstacle, err
		}
	}
}
