package comm

import (
	"math"
	"unsafe"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
)

// Alloc returns n zeroed elements that the ranks on this host read, and reduce from, in place. That saves one copy of
// each long message sent from any part of them, on any communicator of c's job. It involves no other rank.
//
// The result is an ordinary slice, which outlives the communicator and is freed by the garbage collector. Where memory
// cannot be shared, it is plain memory and messages go as usual. Allocating is slow, so do it once.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	elem, err := c.lendable("alloc", element.Of[T]())
	switch {
	case err != nil:
		return nil, err
	case n < 0 || n > math.MaxInt/elem.Size || !engine.FitsInMemory(int64(n*elem.Size)):
		return nil, c.invalid("alloc", "cannot allocate %d elements of %s; give 0 or more, within this host's memory", n, elem)
	case n == 0:
		return []T{}, nil
	}
	memory := c.team.Engine().Lender.Alloc(n * elem.Size)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), n), nil
}

// Register lets the ranks on this host read long messages straight from buf, until release is called or the job's
// first communicator is closed. It involves no other rank.
//
// They read through the kernel, which is slower than reading memory from [Alloc], and is used only for the sends and
// uneven collectives that move 512 KiB or more at once. Where the system forbids it, messages go as usual.
func Register[T any](c *Comm, buf []T) (release func(), err error) {
	if _, err := c.lendable("register", element.Of[T]()); err != nil {
		return func() {}, err
	}
	return c.team.Engine().Lender.Register(element.Bytes(buf)), nil
}

func (c *Comm) lendable(op string, elem *element.Type) (*element.Type, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	if elem.Err != nil {
		return nil, c.invalid(op, "%w", elem.Err)
	}
	if fault := c.team.Err(); fault != nil {
		fault.Op = op
		return nil, c.errorOf(fault)
	}
	return elem, nil
}
