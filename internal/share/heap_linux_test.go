//go:build amd64 || arm64

package share

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func mappingsOf(t *testing.T, note *Note) int {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return bytes.Count(maps, []byte(fileName(note.decode().fileID)))
}

func descriptorIsOpen(note *Note) bool {
	c := note.decode()
	name, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", c.fd))
	return strings.Contains(name, fileName(c.fileID))
}

func collectUntil(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "not collected")
		runtime.GC()
	}
}

func TestUnreachableMemoryGoesBack(t *testing.T) {
	for _, closed := range []bool{false, true} {
		t.Run(fmt.Sprint("closed=", closed), func(t *testing.T) {
			l, b := newPair(t)
			buf := allocated.buffer(l, 1<<20)
			loan, note := lend(t, l, buf)
			v := open(t, b, note, len(buf))
			fd, err := openPeerFile(note.decode().source)
			require.NoError(t, err)
			defer closeFile(fd)
			if closed {
				l.Close()
				assert.False(t, descriptorIsOpen(note))
			}
			runtime.GC()
			runtime.GC()
			assert.Equal(t, pattern(1<<20), v.Bytes(), "the loan alone keeps the memory")
			loan.End()

			collectUntil(t, func() bool { return mappingsOf(t, note) == 1 && !descriptorIsOpen(note) })
			assert.False(t, l.Any())
			var stat unix.Stat_t
			require.NoError(t, unix.Fstat(fd, &stat))
			assert.Zero(t, stat.Blocks)
			assert.Equal(t, make([]byte, 1<<20), v.Bytes())
			assert.False(t, v.Valid())
			v.Close()
			assert.Zero(t, mappingsOf(t, note))
		})
	}
}

func TestOwnerOfLenderMayHoldItsMemory(t *testing.T) {
	owner := new(struct {
		Lender
		scratch []byte
	})
	owner.scratch = owner.Alloc(minShared)
	owner.Register(owner.scratch)
	_, note := lend(t, &owner.Lender, owner.scratch)
	collectUntil(t, func() bool { return mappingsOf(t, note) == 0 && !descriptorIsOpen(note) })
}

func TestRegisteredMemoryLivesUntilReleasedAndEnded(t *testing.T) {
	l, _ := newPair(t)
	buf := make([]byte, 1024)
	memory := weak.Make(&buf[0])
	release := l.Register(buf)
	runtime.GC()
	require.NotNil(t, memory.Value())
	loan, _ := lend(t, l, l.registrations[0].buf)
	release()
	runtime.GC()
	require.NotNil(t, memory.Value())
	loan.End()
	collectUntil(t, func() bool { return memory.Value() == nil })
	release()
}

func TestAllocWithoutDescriptors(t *testing.T) {
	l, _ := newPair(t)
	var limit unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	assert.Len(t, l.Alloc(minShared), minShared)
	assert.False(t, l.Any())

	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1024, Max: limit.Max}))
	bufs := make([][]byte, 513)
	for i := range bufs {
		bufs[i] = l.Alloc(minShared)
	}
	assert.False(t, l.Covers(bufs[512], true), "half of the descriptors are left alone")
	runtime.KeepAlive(bufs)
}

// Shared and ordinary objects take turns on the same pages while the collector and the scavenger run. A page left shared
// would show through an old view; one punched out late would wipe its new owner.
func TestHeapReuse(t *testing.T) {
	l, _ := newPair(t)
	uniform := func(buf []byte, value byte) bool { return bytes.Count(buf, []byte{value}) == len(buf) }
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			var b Borrower
			defer b.Close()
			var shared, plain [4][]byte
			var pointers [4][]*int
			var views [32]View
			for round := range 150 {
				i, size := round%4, minShared+rand.IntN(200_000)
				ok := uniform(shared[i], 1) && uniform(plain[i], 2) && bytes.IndexByte(views[round%32].Bytes(), 2) < 0
				for j := 0; j < len(pointers[i]); j += 500 {
					ok = ok && *pointers[i][j] == round-4
				}
				shared[i], plain[i], pointers[i] = l.Alloc(size), make([]byte, size), make([]*int, 5000)
				if !assert.True(t, ok && uniform(shared[i], 0) && uniform(plain[i], 0), "round %d", round) {
					return
				}
				copy(shared[i], bytes.Repeat([]byte{1}, size))
				copy(plain[i], bytes.Repeat([]byte{2}, size))
				for j := 0; j < len(pointers[i]); j += 500 {
					pointers[i][j] = new(round)
				}

				var note Note
				loan, _ := l.Lend(shared[i], true, &note)
				v, err := b.Open(&note, size)
				assert.True(t, err == nil && uniform(v.Bytes(), 1) && v.Valid(), "round %d: %v", round, err)
				loan.End()
				views[round%32].Close()
				views[round%32] = v
				if round%16 == 0 {
					debug.FreeOSMemory()
				}
			}
		})
	}
	workers.Wait()
	collectUntil(t, func() bool { return !l.Any() })
}
