package arena

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/base/sys"
)

func TestOnlyTheRightFileIsOpened(t *testing.T) {
	w, _ := newArena(t, false)
	other, _ := newArena(t, false)
	for _, fd := range []int{other.Address.FD, 0} {
		_, err := Open(Address{Token: w.Address.Token, PID: os.Getpid(), FD: fd}, 0)
		assert.Error(t, err)
	}
}

func TestMessagesOutliveTheWriter(t *testing.T) {
	w, err := Create(false)
	require.NoError(t, err)
	r, err := Open(w.Address, 0)
	require.NoError(t, err)
	defer r.Close()
	require.True(t, write(w, 0, Piece{0, []byte("last")}))
	w.Close()
	assert.Equal(t, "last", string(next(t, r).Data))
	_, err = Open(w.Address, 1)
	assert.Error(t, err)
}

var lent = []byte("a buffer")

func TestALoanHoldsUntilItIsRecalled(t *testing.T) {
	w, readers := newArena(t, false, 0)
	r, dst, loan := readers[0], make([]byte, len(lent)), w.Lend(lent)
	if !sys.ReadProcess(os.Getpid(), dst, uintptr(loan.Address), dst, uintptr(loan.Address)) {
		t.Skip("this kernel or emulator lacks process_vm_readv")
	}
	clear(dst)
	require.True(t, r.Fetch(dst, loan))
	assert.Equal(t, lent, dst)
	w.Recall()
	assert.False(t, r.Fetch(dst, loan))
	assert.True(t, r.Fetch(dst, w.Lend(lent)))
	r.address.Token++
	assert.False(t, r.Fetch(dst, w.Lend(lent)), "the process is not the writer")
}
