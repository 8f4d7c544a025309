package arena

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newArena(t *testing.T, oneProcess bool, seats ...int) (*Writer, []*Reader) {
	w, err := Create(oneProcess)
	require.NoError(t, err)
	t.Cleanup(w.Close)
	var readers []*Reader
	for _, seat := range seats {
		r, err := Open(w.Address, seat)
		require.NoError(t, err)
		t.Cleanup(r.Close)
		readers = append(readers, r)
	}
	return w, readers
}

func write(w *Writer, key uint64, pieces ...Piece) bool {
	_, ok := w.Write(Envelope{Key: key}, pieces)
	return ok
}

func next(t *testing.T, r *Reader) (m Message) {
	require.True(t, r.Ready())
	require.NoError(t, r.Peek(&m))
	return m
}

func TestCellsAreTwoWholeLines(t *testing.T) {
	assert.EqualValues(t, 2*line, unsafe.Sizeof(cell{}))
	assert.Zero(t, unsafe.Offsetof(segment{}.cells)%page)
	assert.Equal(t, 1076<<10, Size, "as the docs state")
}

func TestAWriteIsRefusedUnlessAllCanHaveIt(t *testing.T) {
	w, readers := newArena(t, true, 0, 1)
	half := make([]byte, MaxBytes/2+1)
	assert.False(t, write(w, 1, Piece{0, nil}, Piece{2, nil}), "one has not joined")
	assert.False(t, write(w, 1, Piece{0, half}, Piece{1, half[1:]}), "the lengths differ")
	assert.False(t, write(w, 1, Piece{0, half}, Piece{1, bytes.Clone(half)}), "it is too long")
	assert.False(t, readers[0].Ready())
	assert.True(t, write(w, 1, Piece{0, half}, Piece{1, half}), "the same data is written once")
	w.Forget(1)
	assert.False(t, write(w, 2, Piece{1, nil}))
	assert.EqualValues(t, 1, next(t, readers[1]).Key)
}

func TestOnlyTheReadersOfAMessageHoldItsRoom(t *testing.T) {
	w, readers := newArena(t, true, 3, 100)
	for key := range uint64(10 * cells) {
		require.True(t, write(w, key, Piece{3, nil}))
		require.Equal(t, key, next(t, readers[0]).Key)
		readers[0].Discard()
	}
	require.True(t, write(w, 7, Piece{100, []byte("held")}))
	held := next(t, readers[1])
	number := readers[1].Hold()
	for range cells - 1 {
		require.True(t, write(w, 8, Piece{100, []byte("over")}))
		next(t, readers[1])
		readers[1].Discard()
	}
	assert.False(t, write(w, 9, Piece{3, nil}))
	assert.Equal(t, "held", string(held.Data))
	readers[1].Release(number)
	assert.True(t, write(w, 9, Piece{3, nil}))
}

func TestASleeperIsWokenOnceAndOnlyForItsOwnMessage(t *testing.T) {
	w, readers := newArena(t, true, 0, 70)
	require.True(t, readers[1].Sleep())
	var want Set
	want.Add(70)
	for i, woken := range []Set{{}, want, {}} {
		asleep, _ := w.Write(Envelope{}, []Piece{{Seat: 70 * min(i, 1)}})
		assert.Equal(t, woken, asleep)
	}
	assert.False(t, readers[1].Sleep())
}

func TestACellThatPointsOutsideIsCorrupt(t *testing.T) {
	w, readers := newArena(t, true, 0)
	require.True(t, write(w, 0, Piece{0, make([]byte, 100)}))
	w.cells[1].at = bulkSize - 99
	require.True(t, readers[0].Ready())
	assert.ErrorIs(t, readers[0].Peek(new(Message)), ErrCorrupt)
}

// The writer and its readers run at once, and know from one seed who is to get what.
func TestRandomTrafficArrivesWholeAndInOrder(t *testing.T) {
	const messages = 3000
	seats := []int{0, 5, 63, 64, 127}
	traffic := func(yield func(key uint64, pieces []Piece) bool) {
		random, data := rand.New(rand.NewPCG(1, 2)), make([]byte, MaxBytes)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		for key := range uint64(messages) {
			size, step := random.IntN([]int{20, 200, 40_000}[key%3]), random.IntN(2)
			var pieces []Piece
			for i, n := range random.Perm(len(seats) - min(int(key%1000), 1)) { // the last is lapped between its messages
				if i == 0 || key%1000 == 0 || random.IntN(2) == 0 {
					pieces = append(pieces, Piece{seats[n], data[int(key)+i*step:][:size]})
				}
			}
			if !yield(key, pieces) {
				return
			}
		}
	}
	for _, oneProcess := range []bool{true, runtime.GOOS != "linux"} {
		w, readers := newArena(t, oneProcess, seats...)
		var all sync.WaitGroup
		for _, r := range readers {
			all.Go(func() {
				for key, pieces := range traffic {
					for _, p := range pieces {
						for p.Seat == r.seat && !r.Ready() {
							runtime.Gosched()
						}
						var m Message
						if p.Seat == r.seat {
							assert.True(t, r.Peek(&m) == nil && m.Key == key && bytes.Equal(m.Data, p.Data), "message %d, seat %d", key, r.seat)
							r.Release(r.Hold())
						}
					}
				}
			})
		}
		for key, pieces := range traffic {
			for !write(w, key, pieces...) {
				runtime.Gosched()
			}
		}
		all.Wait()
	}
}
