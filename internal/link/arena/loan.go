package arena

import (
	"cmp"
	"os"
	"unsafe"

	"github.com/tutti/tutti/internal/base/sys"
)

// A Loan lets a reader copy a buffer straight out of the writer's process.
type Loan struct {
	Address uint64 // 0 for none
	Epoch   uint64
}

// Lend returns a loan of a buffer on the heap. That must stay as it is until the reader is done, or Recall has been called.
func (w *Writer) Lend(buf []byte) Loan {
	return Loan{uint64(uintptr(unsafe.Pointer(&buf[0]))), w.epoch.Load()}
}

// Recall ends all loans, even those that are being read.
func (w *Writer) Recall() { w.epoch.Add(1) }

// Fetch copies the start of a lent buffer into dst, and reports whether it could. If not, dst may hold anything.
func (r *Reader) Fetch(dst []byte, loan Loan) bool {
	if r.refused {
		return false
	}
	// The token shows that the process id means the writer here.
	var token [8]byte
	ok := sys.ReadProcess(cmp.Or(r.address.PID, os.Getpid()), dst, uintptr(loan.Address), token[:], uintptr(r.tokenAt.Load()))
	recalled := r.epoch.Add(0) != loan.Epoch // unlike a load, this cannot be done before the copy
	ok = ok && *(*uint64)(unsafe.Pointer(&token)) == r.address.Token
	r.refused = !ok && !recalled
	return ok && !recalled
}
