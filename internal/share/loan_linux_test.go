//go:build amd64 || arm64

package share

import (
	"bytes"
	"errors"
	"math"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

type kind string

const (
	allocated  kind = "allocated"
	registered kind = "registered"
)

// buffer returns lendable memory that holds a pattern.
func (k kind) buffer(l *Lender, size int) []byte {
	if k == registered {
		buf := pattern(size)
		l.Register(buf)
		return buf
	}
	buf := l.Alloc(size)
	copy(buf, pattern(size))
	return buf
}

func pattern(size int) []byte {
	period := make([]byte, 251)
	for i := range period {
		period[i] = byte(i)
	}
	return bytes.Repeat(period, size/len(period)+1)[:size]
}

func skipIfDenied(tb testing.TB, err error) {
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		tb.Skip(err)
	}
}

func newPair(tb testing.TB) (*Lender, *Borrower) {
	l, b := new(Lender), new(Borrower)
	tb.Cleanup(l.Close)
	tb.Cleanup(b.Close)
	return l, b
}

func forEachKind(t *testing.T, test func(*testing.T, kind, *Lender, *Borrower)) {
	for _, k := range []kind{allocated, registered} {
		t.Run(string(k), func(t *testing.T) {
			if k == registered {
				skipIfDenied(t, readPeer(ownPID, 0, make([]byte, 1)))
			}
			l, b := newPair(t)
			test(t, k, l, b)
		})
	}
}

func lend(tb testing.TB, l *Lender, buf []byte) (Loan, *Note) {
	tb.Helper()
	note := new(Note)
	loan, ok := l.Lend(buf, false, note)
	require.True(tb, ok)
	return loan, note
}

func open(tb testing.TB, b *Borrower, note *Note, size int) View {
	tb.Helper()
	v, err := b.Open(note, size)
	skipIfDenied(tb, err)
	require.NoError(tb, err)
	return v
}

func TestReadPartOfABuffer(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		part := k.buffer(l, 100_000)[1001:70_000]
		assert.True(t, l.Any())
		assert.Equal(t, k == allocated, l.Covers(part, true))
		loan, ok := l.Lend(part, true, new(Note))
		assert.Equal(t, k == allocated, ok)
		loan.End()

		loan, note := lend(t, l, part)
		defer loan.End()
		v := open(t, b, note, len(part))
		defer v.Close()
		if k == allocated {
			assert.Equal(t, part, v.Bytes())
		} else {
			assert.Nil(t, v.Bytes())
		}
		got := make([]byte, len(part)-7)
		require.NoError(t, v.Read(got, 7))
		assert.Equal(t, part[7:], got)
		assert.True(t, v.Valid())

		for _, offset := range []int{-1, 8, math.MaxInt, math.MinInt} {
			require.ErrorIs(t, v.Read(got, offset), errRange)
		}
		for _, size := range []int{-1, len(part) + 1, math.MaxInt} {
			_, err := b.Open(note, size)
			require.ErrorIs(t, err, errRange)
		}
	})
}

func TestEndedLoan(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		buf := k.buffer(l, minShared)
		first, firstNote := lend(t, l, buf)
		v := open(t, b, firstNote, len(buf))
		first.End()
		assert.False(t, v.Valid())

		second, secondNote := lend(t, l, buf)
		require.Same(t, first.slot, second.slot)
		first.End()
		assert.False(t, v.Valid())
		_, err := b.Open(firstNote, len(buf))
		require.ErrorIs(t, err, errEnded)
		assert.True(t, open(t, b, secondNote, len(buf)).Valid())
	})
}

func TestValidNeverVouchesForReusedMemory(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		buf, want, got := k.buffer(l, minShared), pattern(minShared), make([]byte, minShared)
		for start := time.Now(); time.Since(start) < 150*time.Millisecond; {
			copy(buf, want)
			loan, note := lend(t, l, buf)
			v := open(t, b, note, len(buf))
			var reused atomic.Bool
			go func() {
				loan.End()
				clear(buf)
				reused.Store(true)
			}()
			for !reused.Load() {
				require.NoError(t, v.Read(got, 0))
				require.False(t, v.Valid() && !bytes.Equal(want, got))
			}
			v.Close()
		}
	})
}

func TestSlotsRunOut(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, _ *Borrower) {
		buf := k.buffer(l, minShared)
		var last Loan
		for range slotCount {
			last, _ = lend(t, l, buf)
		}
		_, ok := l.Lend(buf, false, new(Note))
		assert.False(t, ok)
		last.End()
		lend(t, l, buf)
		assert.Equal(t, pattern(minShared), buf)
	})
}

func TestClosedLender(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		buf := k.buffer(l, minShared)
		loan, note := lend(t, l, buf)
		v := open(t, b, note, len(buf))
		l.Close()
		assert.False(t, v.Valid())
		loan.End()
		assert.Equal(t, pattern(minShared), buf)
		assert.False(t, l.Covers(buf, false))
		assert.False(t, l.Covers(k.buffer(l, minShared), false))
		assert.False(t, l.Any())
	})
}

func TestLoanDoesNotAllocate(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		buf, got := k.buffer(l, minShared), make([]byte, 64)
		good := true
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			var note Note
			loan, _ := l.Lend(buf, false, &note)
			v, err := b.Open(&note, len(buf))
			good = good && err == nil && v.Read(got, 0) == nil && v.Valid()
			v.Close()
			loan.End()
		}))
		assert.True(t, good)
	})
}

func TestDamagedNote(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, l *Lender, b *Borrower) {
		_, note := lend(t, l, k.buffer(l, minShared))
		open(t, b, note, 1).Close()
		// Damage to the low 22 bits of the pid could name somebody else's process; no pid has higher ones.
		for bit := 22; bit < 8*NoteSize; bit++ {
			damaged := *note
			damaged[bit/8] ^= 1 << (bit % 8)
			_, err := b.Open(&damaged, 1)
			require.Error(t, err, "bit %d", bit)
		}
	})
}

func TestOverlappingRegistrations(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l Lender
		memory := make([]byte, 16)
		draw := func() (int, int) {
			from := rapid.IntRange(0, len(memory)).Draw(t, "from")
			return from, rapid.IntRange(from, len(memory)).Draw(t, "to")
		}
		type span struct {
			from, to int
			release  func()
		}
		spans := make([]span, 5)
		for range 30 {
			s := &spans[rapid.IntRange(0, len(spans)-1).Draw(t, "span")]
			if s.release != nil {
				s.release()
				s.release()
			}
			s.from, s.to = draw()
			s.release = l.Register(memory[s.from:s.to])

			from, to := draw()
			covered, nonEmpty := false, false
			for _, s := range spans {
				covered = covered || s.from <= from && from < to && to <= s.to
				nonEmpty = nonEmpty || s.from < s.to
			}
			require.Equal(t, covered, l.Covers(memory[from:to], false))
			require.Equal(t, nonEmpty, l.Any())
		}
	})
}

func TestRegisteringLeavesMemoryAllocated(t *testing.T) {
	l, b := newPair(t)
	buf := l.Alloc(minShared)
	release := l.Register(buf)
	_, note := lend(t, l, buf)
	assert.NotNil(t, open(t, b, note, 1).Bytes())
	release()
	assert.True(t, l.Covers(buf, true))
}

func TestDescriptorIsSomethingElse(t *testing.T) {
	l, b := newPair(t)
	_, note := lend(t, l, l.Alloc(minShared))
	c := note.decode()
	refuse := func(fd int) {
		t.Helper()
		c.fd = int32(fd)
		c.encode(note)
		_, err := b.Open(note, 1)
		require.ErrorIs(t, err, errWrongFile)
	}

	// With no writer, opening this would block.
	fifo := t.TempDir() + "/fifo"
	require.NoError(t, unix.Mkfifo(fifo, 0o600))
	reader, err := os.OpenFile(fifo, os.O_RDONLY|unix.O_NONBLOCK, 0)
	require.NoError(t, err)
	defer func() { _ = reader.Close() }()
	refuse(int(reader.Fd()))

	unsealed, err := unix.MemfdCreate(fileName(c.fileID), unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer closeFile(unsealed)
	require.NoError(t, unix.Ftruncate(unsealed, 1<<20))
	refuse(unsealed)

	short, err := createFile(c.fileID, 1)
	require.NoError(t, err)
	defer closeFile(short)
	refuse(short)

	other, err := createFile(c.fileID+1, 1<<20)
	require.NoError(t, err)
	defer closeFile(other)
	refuse(other)
}

func TestCacheEviction(t *testing.T) {
	l, b := newPair(t)
	loans, notes := make([]Loan, maxMappings+1), make([]*Note, maxMappings+1)
	for i := range notes {
		loans[i], notes[i] = lend(t, l, allocated.buffer(l, minShared))
	}
	views := make([]View, maxMappings)
	for i := range views {
		views[i] = open(t, b, notes[i], minShared)
	}
	_, err := b.Open(notes[maxMappings], 1)
	require.ErrorIs(t, err, errCacheFull)

	views[2].Close()
	views[1].Close()
	open(t, b, notes[1], 1).Close()
	open(t, b, notes[maxMappings], 1)
	assert.Len(t, b.cache.mappings, maxMappings)
	assert.Contains(t, b.cache.mappings, notes[1].decode().source)
	assert.Equal(t, 1, mappingsOf(t, notes[2]), "only the lender's")
	assert.Equal(t, pattern(minShared), views[0].Bytes())
	assert.True(t, open(t, b, notes[2], 1).Valid())

	b.Close()
	assert.Equal(t, 1, mappingsOf(t, notes[0]))
	for _, loan := range loans {
		loan.End()
	}
}
