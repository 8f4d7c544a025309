package device

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/device/cuda"
)

// A queue is a CUDA stream that tutti owns. With no GPU, its work is done at once.
// After an error it ignores further work, until wait has returned that error.
type queue struct {
	gpu     cuda.GPU
	stream  cuda.Stream
	pending bool
	err     error
}

func newQueue(gpu cuda.GPU) (q *queue, err error) {
	q = &queue{gpu: gpu}
	if gpu != nil {
		if q.stream, err = gpu.NewStream(); err != nil {
			return nil, failed(err)
		}
	}
	return q, nil
}

func (q *queue) close() error {
	if q == nil || q.gpu == nil {
		return nil
	}
	return failed(q.gpu.DestroyStream(q.stream))
}

// transfer queues a copy. With no GPU, it makes the copy itself.
func (q *queue) transfer(dst, src []byte, enqueue func() error) {
	if q.gpu == nil {
		copy(dst, src)
	} else if len(src) > 0 {
		q.do(enqueue)
	}
}

func (q *queue) upload(dst, pinned []byte) {
	q.transfer(dst, pinned, func() error { return q.gpu.Upload(pointerTo(dst), pinned, q.stream) })
}

func (q *queue) download(pinned, src []byte) {
	q.transfer(pinned, src, func() error { return q.gpu.Download(pinned[:len(src)], pointerTo(src), q.stream) })
}

func (q *queue) copy(dst, src []byte) {
	if pointerTo(dst) != pointerTo(src) {
		q.transfer(dst, src, func() error { return q.gpu.Copy(pointerTo(dst), pointerTo(src), len(src), q.stream) })
	}
}

func (q *queue) zero(dst []byte) {
	q.do(func() error { return q.gpu.Zero(pointerTo(dst), len(dst), q.stream) })
}

// do queues work on the GPU.
func (q *queue) do(enqueue func() error) {
	if q.err == nil {
		q.pending, q.err = true, enqueue()
	}
}

// wait returns when the queue is empty. It cannot be cancelled, since queued work always ends and cannot be withdrawn.
func (q *queue) wait() (err error) {
	if q.pending {
		err = poll(context.Background(), func() (bool, error) { return q.gpu.Idle(q.stream) })
	}
	err, q.pending, q.err = cmp.Or(failed(q.err), err), false, nil
	return err
}

// poll asks CUDA or NCCL until the answer is true or an error, or ctx ends.
// CUDA's own waits could not be cancelled, and would hold a thread.
func poll(ctx canceler, ready func() (bool, error)) error {
	// A sleep may take a millisecond, which is negligible only after a long wait.
	const spinFor, yieldFor, nap = 20 * time.Microsecond, 20 * time.Millisecond, 200 * time.Microsecond
	for start := time.Now(); ; {
		if ok, err := ready(); ok || err != nil {
			return failed(err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		switch waited := time.Since(start); {
		case waited > yieldFor:
			time.Sleep(nap)
		case waited > spinFor:
			runtime.Gosched()
			sys.Yield()
		}
	}
}
