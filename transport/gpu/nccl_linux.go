//go:build cgo

package gpu

// #include <stdlib.h>
// #include "nccl_calls.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/device/cuda"
)

// oldestNCCL is the first release whose nonblocking communicators are safe. They came in 2.14, but up to 2.18 the thread that
// does a call's work reports it done, and only then clears the caller's list of pending work. That can drop the next call.
const oldestNCCL = 21900

// An ncclLibrary is a libnccl that is new enough.
type ncclLibrary struct {
	table   *C.nccl_table // never freed, like the library
	version int
}

func loadNCCLLibrary(path string) (*ncclLibrary, error) {
	library, err := openSharedLibrary(path)
	if err != nil {
		return nil, fmt.Errorf("cannot load NCCL (%w); install it, or set %s to the path of libnccl.so.2, "+
			"which pip puts in site-packages/nvidia/nccl/lib", err, jobenv.NCCLLibrary)
	}
	l := &ncclLibrary{table: (*C.nccl_table)(C.malloc(C.sizeof_nccl_table))}
	if err := l.resolve(library); err != nil {
		C.free(unsafe.Pointer(l.table))
		return nil, fmt.Errorf("%s %w; set %s to the path of NCCL %s or later", path, err, jobenv.NCCLLibrary, ncclRelease(oldestNCCL))
	}
	return l, nil
}

// resolve returns what is wrong with the library, as the rest of a sentence.
func (l *ncclLibrary) resolve(library unsafe.Pointer) error {
	missing := C.nccl_resolve(l.table, library)
	// An old release lacks symbols too, but its version is the better explanation.
	if l.table.ncclGetVersion != nil {
		var version C.int
		if out := C.nccl_version(l.table, &version); out.code != C.tutti_ncclSuccess {
			return fmt.Errorf("does not give its version: ncclGetVersion returned %d", out.code)
		}
		l.version = int(version)
		if l.version < oldestNCCL {
			return fmt.Errorf("is NCCL %s, which is too old for nonblocking communicators that are safe", ncclRelease(l.version))
		}
	}
	if missing != nil {
		return fmt.Errorf("has no %s, so it is too old or is not NCCL", C.GoString(missing))
	}
	return nil
}

// ncclRelease writes a version code with dots. Until 2.9, the minor number had one digit.
func ncclRelease(version int) string {
	major := 10000
	if version < major {
		major = 1000
	}
	return fmt.Sprintf("%d.%d.%d", version/major, version%major/100, version%100)
}

// refuseBlocking is asked again after NewID and Join, since NCCL reads its files of settings only in the first of those.
func refuseBlocking() error {
	if C.nccl_told_to_block() {
		return errors.New("NCCL_COMM_BLOCKING is 1, so NCCL's calls could not be cancelled; remove it from the environment, or from nccl.conf")
	}
	return nil
}

// ncclOnGPU is the library bound to one device.
type ncclOnGPU struct {
	library *ncclLibrary
	gpu     C.cuda_gpu
}

func (n ncclOnGPU) Version() int { return n.library.version }

func (n ncclOnGPU) NewID() (cuda.ID, error) {
	var id cuda.ID
	err := n.check(C.nccl_new_id(n.gpu, n.library.table, (*C.nccl_id)(unsafe.Pointer(&id))))
	return id, cmp.Or(err, refuseBlocking())
}

func (n ncclOnGPU) Join(id cuda.ID, rank, size int) (cuda.Comm, error) {
	q := &ncclComm{nccl: n, c: (*C.nccl_communicator)(C.malloc(C.sizeof_nccl_communicator))}
	*q.c = C.nccl_communicator{gpu: n.gpu, nccl: n.library.table}
	err := q.begin(func() C.outcome { return C.nccl_join(q.c, (*C.nccl_id)(unsafe.Pointer(&id)), C.int(rank), C.int(size)) })
	if q.c.comm == nil {
		C.free(unsafe.Pointer(q.c))
		return nil, err
	}
	q.refused = cmp.Or(err, refuseBlocking()) // aborting here could wait for ranks that know nothing of the failure
	return q, nil
}

// check describes a call that failed, and is nil for one that is done or in progress.
func (n ncclOnGPU) check(out C.outcome) error {
	if out.value == C.code_of_cuda {
		return cudaError(n.gpu.cuda, out)
	}
	if out.code == C.tutti_ncclSuccess || out.code == C.tutti_ncclInProgress {
		return nil
	}
	table := n.library.table
	err := fmt.Errorf("%s: %s (%d)", C.GoString(out.call), C.GoString(C.nccl_error_string(table, out.code)), out.code)
	// This is the last warning in the whole process, so it may be about something else.
	if last := strings.TrimSpace(C.GoString(C.nccl_last_error(table))); last != "" {
		return fmt.Errorf("%w; NCCL last said: %s", err, last)
	}
	return err
}

var errNCCLCommEnded = errors.New("the NCCL communicator has been destroyed or aborted")

// An ncclComm is a nonblocking communicator.
type ncclComm struct {
	nccl    ncclOnGPU
	c       *C.nccl_communicator // nil once it has ended
	begun   *C.char              // the last call, to which an error from Poll belongs
	refused error                // from the join, for Poll to return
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
	if q.refused != nil {
		return false, q.refused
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
