//go:build amd64 || arm64

package share

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const childVariable = "TUTTI_TEST_LENDER"

func TestMain(m *testing.M) {
	if k := os.Getenv(childVariable); k != "" {
		size, _ := strconv.Atoi(os.Args[1])
		lendOnRequest(kind(k), size)
		return
	}
	m.Run()
}

// lendOnRequest answers each byte of its input by taking back and wiping the last buffer, and lending a new one.
func lendOnRequest(k kind, size int) {
	var l Lender
	var loan Loan
	var buf []byte
	for {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			return
		}
		loan.End()
		clear(buf)
		buf = k.buffer(&l, size)
		var note Note
		loan, _ = l.Lend(buf, false, &note)
		_, _ = os.Stdout.Write(note[:])
	}
}

// startChild starts a lending process. It is reaped only after the test, so that its pid stays its own.
func startChild(tb testing.TB, k kind, size int) (child *os.Process, next func() *Note) {
	self, err := os.Executable()
	require.NoError(tb, err)
	cmd := exec.Command(self, strconv.Itoa(size))
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(k)), os.Stderr
	requests, err := cmd.StdinPipe()
	require.NoError(tb, err)
	notes, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process, func() *Note {
		_, err := requests.Write([]byte{0})
		require.NoError(tb, err)
		note := new(Note)
		_, err = io.ReadFull(notes, note[:])
		require.NoError(tb, err)
		return note
	}
}

func TestBorrowFromChild(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind, _ *Lender, b *Borrower) {
		const size = 300_001
		child, next := startChild(t, k, size)
		note, got := next(), make([]byte, size)
		v := open(t, b, note, size)
		require.NoError(t, v.Read(got, 0))
		assert.True(t, v.Valid())
		assert.Equal(t, pattern(size), got)

		// The same pid in another namespace, or on another host, is some other process.
		c, misdirected := note.decode(), new(Note)
		c.pid = ownPID
		c.encode(misdirected)
		_, err := b.Open(misdirected, size)
		require.Error(t, err)

		second := next()
		assert.False(t, v.Valid())
		v.Close()
		_, err = b.Open(note, size)
		require.ErrorIs(t, err, errEnded)

		v = open(t, b, second, size)
		require.NoError(t, child.Kill())
		require.NoError(t, unix.Waitid(unix.P_PID, child.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
		if k == allocated {
			assert.Equal(t, pattern(size), v.Bytes(), "a mapping outlives its lender")
		} else {
			require.Error(t, v.Read(got, 0))
			assert.False(t, v.Valid())
		}
		_, err = new(Borrower).Open(second, size)
		require.Error(t, err)
	})
}

func TestReusedDescriptorDoesNotFoolTheCache(t *testing.T) {
	l, b := newPair(t)
	oldLoan, oldNote := lend(t, l, l.Alloc(minShared))
	defer oldLoan.End()
	open(t, b, oldNote, minShared).Close()
	loan, note := lend(t, l, allocated.buffer(l, minShared))
	defer loan.End()

	c, oldFD := note.decode(), oldNote.decode().fd
	require.NoError(t, unix.Dup3(int(c.fd), int(oldFD), unix.O_CLOEXEC))
	c.fd = oldFD
	c.encode(note)
	assert.Equal(t, pattern(minShared), open(t, b, note, minShared).Bytes())
}

func BenchmarkReadFromChild(b *testing.B) {
	for _, size := range []int{256 << 10, 16 << 20} {
		for _, k := range []kind{allocated, registered} {
			b.Run(fmt.Sprintf("%s/%dKiB", k, size>>10), func(b *testing.B) {
				_, borrower := newPair(b)
				_, next := startChild(b, k, size)
				note, got := next(), pattern(size)
				b.SetBytes(int64(size))
				for b.Loop() {
					v, err := borrower.Open(note, size)
					if err != nil || v.Read(got, 0) != nil || !v.Valid() {
						skipIfDenied(b, err)
						b.Fatal("the loan failed", err)
					}
					v.Close()
				}
			})
		}
	}
}
