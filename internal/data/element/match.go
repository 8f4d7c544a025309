package element

// maxFields bounds the search for the struct that a message holds.
const maxFields = 1 << 12

// A Match says how a receive takes a message.
type Match struct {
	// Bytes is the message's length with the receiver's padding.
	Bytes    int
	from, to *sequence // nil if the two ends have the same padding
}

// Match reports whether a message, with an ID and a length, holds the basic types with which a receive of t begins.
// slice is the element type of the receiver's slice if a layout picks t from that, and else nil.
func (t *Type) Match(id uint32, bytes int, slice *Type) (Match, bool) {
	own := t.sequence
	switch {
	case id == t.ID || id == byteID || t == Byte || t.Mixed && own.startsWith(id, bytes):
		return Match{Bytes: bytes}, true
	case bytes == 0:
		return Match{}, false
	}
	sent, packed := own.packed, bytes
	if !sent.startsWith(id, bytes) {
		if slice != nil && slice.ID == id {
			sent = slice.sequence
		} else if sent = own.packed.findStruct(id, bytes); sent == nil {
			return Match{Bytes: bytes}, false
		}
		packed = run{sent, bytes}.packedBytes()
		if bytes%sent.bytes != 0 || !own.packed.startsWith(sent.packed.signature(), packed) {
			return Match{Bytes: bytes}, false
		}
	}
	return Match{own.padded(packed), sent, own}, true
}

// findStruct returns the struct with that signature whose fields are the first basic types of s, or nil.
// A message does not say where its padding is, but Go pads all such structs by one rule.
func (s *sequence) findStruct(signature uint32, maxBytes int) (found *sequence) {
	var fields []run
	h, end, align := emptyHash, 0, 1
	add := func(field *sequence) bool {
		gap := -end & (field.align - 1)
		fields = append(fields, run{padding, gap}, run{field, field.bytes})
		h, end, align = h.then(padding.times(gap)).then(field.hash), end+gap+field.bytes, max(align, field.align)
		if tail := -end & (align - 1); h.then(padding.times(tail)).has(signature) {
			found = newSequence(append(fields, run{padding, tail}))
		}
		return found == nil && end < maxBytes && len(fields) < 2*maxFields
	}
	for more := true; more; {
		more = s.basics(add)
	}
	return found
}

// Repads reports whether the message needs [Match.Repad].
func (m Match) Repads() bool { return m.from != nil }

// Repad copies the values of a message to their places in dst. It overwrites the message.
func (m Match) Repad(dst, message []byte) {
	packed := message[:0]
	m.from.values(message, func(value []byte) { packed = append(packed, value...) })
	dst = dst[:m.Bytes]
	clear(dst)
	m.to.values(dst, func(place []byte) { packed = packed[copy(place, packed):] })
}

// Fills reports whether so many bytes are whole elements of t or, if it is mixed, whole basic types.
func (t *Type) Fills(bytes int) bool {
	if !t.Mixed {
		return bytes%t.Size == 0
	}
	_, whole := t.sequence.prefix(bytes)
	return whole
}

// Repeats reports whether t's basic types repeat after so many bytes.
func (t *Type) Repeats(bytes int) bool { return t.sequence.startsWith(t.Signature, bytes) }
