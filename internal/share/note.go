package share

import "encoding/binary"

// NoteSize is the length of a Note in bytes.
const NoteSize = 32

// A Note tells a Borrower where to find a loan.
type Note [NoteSize]byte

// A claim is a decoded Note. It leads only to a slot, and the slot to the bytes,
// so no damage to a note can expose memory that was not lent.
type claim struct {
	source
	slot   uint64 // an index into the header of allocated memory, or else an address
	ticket uint64
}

// A source is a process and, for allocated memory, one of its files.
type source struct {
	pid, fd int32
	fileID  uint64 // random, because the other two are reused; zero for registered memory
}

func (c claim) encode(note *Note) {
	binary.LittleEndian.PutUint32(note[0:], uint32(c.pid))
	binary.LittleEndian.PutUint32(note[4:], uint32(c.fd))
	binary.LittleEndian.PutUint64(note[8:], c.fileID)
	binary.LittleEndian.PutUint64(note[16:], c.slot)
	binary.LittleEndian.PutUint64(note[24:], c.ticket)
}

func (note *Note) decode() (c claim) {
	c.pid = int32(binary.LittleEndian.Uint32(note[0:]))
	c.fd = int32(binary.LittleEndian.Uint32(note[4:]))
	c.fileID = binary.LittleEndian.Uint64(note[8:])
	c.slot = binary.LittleEndian.Uint64(note[16:])
	c.ticket = binary.LittleEndian.Uint64(note[24:])
	return c
}

func (c claim) wellFormed() bool {
	return c.pid > 0 && c.fd >= 0 && c.ticket != 0 && (c.fileID != 0 || c.fd == 0)
}
