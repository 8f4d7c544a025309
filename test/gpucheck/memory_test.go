//go:build linux

package gpucheck

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/fakegpu"
	"github.com/tutti/tutti/transport/gpu"
)

func TestWrapTakesOnlyMappedMemory(t *testing.T) {
	needsFake(t)
	const pages, page = "mmm-mo-mrmaa", fakegpu.PageSize
	job{setup: ipc.of(1), env: onAll(fakegpu.Pages + "=" + pages)}.run(t, func(r rank) {
		driver := r.dev.Backend().GPU
		reserved := must(driver.Alloc(len(pages) * page))
		defer func() { require.NoError(t, driver.Free(reserved)) }()
		for _, c := range []struct {
			name     string
			from, to int
			refusal  string
		}{
			{"three mappings", 4, 3 * page, ""},
			{"past the last", 4, 3*page + 4, "mapped on the device for 12284 bytes, not 12288; give fewer elements"},
			{"over a gap", 2 * page, 5 * page, "for 4096 bytes, not 12288"},
			{"in a gap", 3 * page, 3*page + 4, "is reserved, but no memory is mapped there"},
			{"into another device's", 4 * page, 6 * page, "for 4096 bytes, not 8192"},
			{"two reserved ranges", 7 * page, 10 * page, ""},
			{"into an allocation", 9 * page, 11 * page, "for 4096 bytes, not 8192"},
			{"two allocations", 10 * page, 12 * page, "for 4096 bytes, not 8192"},
		} {
			n := (c.to - c.from) / 4
			buf, err := gpu.Wrap[int32](r.dev, uintptr(reserved)+uintptr(c.from), n, 0)
			if c.refusal != "" {
				require.ErrorIs(t, err, comm.ErrInvalid, c.name)
				require.ErrorContains(t, err, c.refusal, c.name)
				continue
			}
			require.NoError(t, err, c.name)
			require.NoError(t, r.Do(r.ctx, comm.AllReduce(buf, upload(t, r, series(1, n)), op.Sum)))
			requireSame(t, series(1, n), download(t, r, buf), c.name)
		}
	})
}

// Nothing touches these buffers, so they take addresses but no memory.
func TestAMessageThatTheHostCannotCopyIsRefused(t *testing.T) {
	needsFake(t)
	bytes := int(sys.Memory()) + 1<<30
	job{setup: staged.of(2), env: onAll(fmt.Sprint(fakegpu.Memory, "=", 2*bytes))}.run(t, func(r rank) {
		if r.Rank() == 1 {
			room := must(unix.Mmap(-1, 0, bytes, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
			require.ErrorIs(t, r.Do(r.ctx, comm.Recv(room, 0, 0)), comm.ErrAborted)
			return
		}
		driver := r.dev.Backend().GPU
		memory := must(driver.Alloc(bytes))
		defer func() { require.NoError(t, driver.Free(memory)) }()
		buf, tooMuch := must(gpu.Wrap[byte](r.dev, uintptr(memory), bytes, 0)), fmt.Sprintf("this host cannot hold a copy of %d bytes; ", bytes)

		err := r.Do(r.ctx, comm.Send(buf, 1, 0), comm.Recv(buf, 1, 0))
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorContains(t, err, tooMuch+"give the receive a buffer of its own")

		err = r.Do(r.ctx, comm.Send(buf, 1, 0))
		require.ErrorIs(t, err, comm.ErrInvalid)
		require.ErrorContains(t, err, tooMuch+"receive them into a device buffer")
	})
}
