//go:build cgo

package gpu

// #include <stdlib.h>
// #include "nccl_calls.h"
import "C"

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/tutti/tutti/internal/device/cuda"
)

var errNCCLCommEnded = errors.New("the NCCL communicator has been destroyed or aborted")

// An ncclComm is a nonblocking communicator.
type ncclComm struct {
	nccl  ncclOnGPU
	c     *C.nccl_communicator // nil once it has ended
	begun *C.char              // the last call, to which an error from Poll belongs
}

// begin makes a call that may go on after it returns.
func (q *ncclComm) begin(call func() C.outcome) error {
	if q.c == nil {
		return errNCCLCommEnded
	}
	out := call()
	q.begun = out.call
	return q.nccl.check(out)
}

func (q *ncclComm) Poll() (ready bool, err error) {
	if q.c == nil {
		return false, errNCCLCommEnded
	}
	out := C.nccl_poll(q.c)
	if out.value == C.code_of_nccl {
		out.call = q.begun
	}
	return out.code == C.tutti_ncclSuccess, q.nccl.check(out)
}

func ncclReduction(r cuda.Reduction) C.nccl_reduction {
	return C.nccl_reduction{
		dst: C.uintptr_t(r.Dst), src: C.uintptr_t(r.Src), count: C.size_t(r.Count), element: C.cu_enum(r.Type), op: C.cu_enum(r.Op),
	}
}

func (q *ncclComm) AllReduce(r cuda.Reduction, s cuda.Stream) error {
	return q.begin(func() C.outcome { return C.nccl_all_reduce(q.c, ncclReduction(r), C.uintptr_t(s)) })
}

func (q *ncclComm) Reduce(r cuda.Reduction, root int, s cuda.Stream) error {
	return q.begin(func() C.outcome { return C.nccl_reduce(q.c, ncclReduction(r), C.int(root), C.uintptr_t(s)) })
}

func (q *ncclComm) ReduceScatter(r cuda.Reduction, s cuda.Stream) error {
	return q.begin(func() C.outcome { return C.nccl_reduce_scatter(q.c, ncclReduction(r), C.uintptr_t(s)) })
}

func (q *ncclComm) Broadcast(buf cuda.Pointer, bytes, root int, s cuda.Stream) error {
	return q.begin(func() C.outcome {
		return C.nccl_broadcast(q.c, C.uintptr_t(buf), C.size_t(bytes), C.int(root), C.uintptr_t(s))
	})
}

func (q *ncclComm) AllGather(dst, src cuda.Pointer, srcBytes int, s cuda.Stream) error {
	return q.begin(func() C.outcome {
		return C.nccl_all_gather(q.c, C.uintptr_t(dst), C.uintptr_t(src), C.size_t(srcBytes), C.uintptr_t(s))
	})
}

func (q *ncclComm) Exchange(sends, receives []cuda.Transfer, s cuda.Stream) error {
	all := make([]C.nccl_transfer, len(sends)+len(receives))
	for i, t := range slices.Concat(sends, receives) {
		all[i] = C.nccl_transfer{at: C.uintptr_t(t.At), bytes: C.size_t(t.Bytes), peer: C.int(t.Peer)}
	}
	return q.begin(func() C.outcome {
		return C.nccl_exchange(q.c, unsafe.SliceData(all), C.size_t(len(all)), C.size_t(len(sends)), C.uintptr_t(s))
	})
}

func (q *ncclComm) Finalize() error {
	return q.begin(func() C.outcome { return C.nccl_finalize(q.c) })
}

func (q *ncclComm) Destroy() error {
	if q.c == nil {
		return errNCCLCommEnded
	}
	return q.end(C.nccl_destroy(q.c))
}

func (q *ncclComm) Abort() error {
	if q.c == nil {
		return nil
	}
	return q.end(C.nccl_abort(q.c))
}

// end gives up the communicator even if the call failed, since NCCL may have freed it.
func (q *ncclComm) end(out C.outcome) error {
	if out.code == C.tutti_ncclSuccess { // Otherwise NCCL's threads may still be running, so the few bytes are not freed.
		C.free(unsafe.Pointer(q.c))
	}
	q.c = nil
	return q.nccl.check(out)
}
