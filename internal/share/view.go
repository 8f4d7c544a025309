package share

// A View is a borrower's access to a loan. What it yields counts only if Valid returns true afterwards.
// The zero View is empty and never valid.
type View struct {
	mapping *mapping // for allocated memory
	pid     int32    // for registered memory
	slot    uint64
	ticket  uint64
	start   uint64
	size    int
}

// Bytes returns the lender's memory in place, or nil for registered memory. Writing to it faults.
func (v View) Bytes() []byte {
	if v.mapping == nil {
		return nil
	}
	return v.mapping.file[v.start:][:v.size:v.size]
}

// Read fills dst from the loan, starting at offset.
func (v View) Read(dst []byte, offset int) error {
	if offset < 0 || len(dst) > v.size-offset {
		return errRange
	}
	if v.mapping == nil {
		return readPeer(v.pid, v.start+uint64(offset), dst)
	}
	copy(dst, v.Bytes()[offset:])
	return nil
}

// Valid reports that the loan had not ended when it was called, so that everything read before is good.
func (v View) Valid() bool {
	if v.ticket == 0 {
		return false
	}
	fence()
	if v.mapping != nil {
		return headerOf(v.mapping.file).slots[v.slot].ticket.Load() == v.ticket
	}
	ticket, _, _, err := readPeerSlot(v.pid, v.slot)
	return err == nil && ticket == v.ticket
}

// Close lets the cache unmap the memory. Call it once for each Open that succeeded; the zero View ignores it.
func (v View) Close() {
	if v.mapping != nil {
		v.mapping.release()
	}
}
