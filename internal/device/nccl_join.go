package device

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/device/cuda"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

const (
	// joinWithin is how long NCCL may take to connect the ranks, and checkEvery how often they exchange their progress.
	joinWithin = 3 * time.Minute
	checkEvery = 50 * time.Millisecond
)

func (s *commState) connectNCCL(ex *execution, all []capabilities) (reason string, err error) {
	reason = firstError(all, func(c capabilities) errorText { return c.NoNCCL })
	if reason != "" {
		return reason, nil
	}
	owners := map[[16]byte]int{}
	for rank, c := range all {
		if other, shared := owners[c.Identity]; shared {
			return fmt.Sprintf("ranks %d and %d share a GPU", other, rank), nil
		}
		owners[c.Identity] = rank
	}
	library, _ := ex.device.GPU.NCCL() // it has loaded, or NoNCCL would be set
	var id cuda.ID
	var own error
	s.workspace, own = ex.device.newWorkspace(ex.Size, false)
	if own == nil && ex.Rank == 0 {
		id, own = library.NewID()
	}
	if reason, err = shareError(ex, own); reason != "" || err != nil {
		return reason, err
	}
	if err := ex.Do(call.Call{Collective: sched.Broadcast, Elem: element.Byte, Dst: id[:]}); err != nil {
		return "", err
	}
	runtime.LockOSThread() // see nccl.enqueue
	defer runtime.UnlockOSThread()
	comm, own := library.Join(id, ex.Rank, ex.Size)
	if reason, err = awaitJoin(ex, comm, own); reason == "" && err == nil {
		s.fabric = &nccl{workspace: s.workspace, rank: ex.Rank, comm: comm}
	} else if own == nil {
		// Abort may block on sockets. It touches no buffer, so the call need not wait for it.
		ex.device.cleanups.Go(func() { _ = comm.Abort() })
	}
	return reason, err
}

// awaitJoin returns when all ranks have joined, or one has failed. NCCL itself may never tell the others of a failure.
func awaitJoin(ex *execution, comm cuda.Comm, own error) (reason string, err error) {
	type progress struct {
		Ready  bool
		Failed errorText
	}
	for start, ready := time.Now(), false; ; {
		for until := time.Now().Add(checkEvery); own == nil && !ready && time.Now().Before(until); {
			ready, own = comm.Poll()
			if !ready {
				time.Sleep(time.Millisecond)
			}
		}
		if own == nil && !ready && time.Since(start) > joinWithin {
			own = errors.New("it has not connected in " + joinWithin.String() + "; see why with NCCL_DEBUG=INFO")
		}
		all, err := allGather(ex, progress{ready, errorTextOf(own)})
		reason = firstError(all, func(n progress) errorText { return n.Failed })
		if err != nil || reason != "" || !slices.ContainsFunc(all, func(n progress) bool { return !n.Ready }) {
			return reason, err
		}
	}
}
