package engine

import (
	"encoding/binary"
	"os"
)

// Frame returns a frame for the world, for a test that plays a peer.
func Frame(kind uint8, size, key uint64, fingerprint uint32, credit int, payload []byte) []byte {
	var encoded [headerSize]byte
	header{frameKind(kind), size, key, stamp{fingerprint: fingerprint}}.encode(&encoded, credit)
	return append(encoded[:], payload...)
}

// ConfineLoan makes the note that is being read from a peer name this process, so that random bytes never send the
// engine to look at another. Only the peer's link may call it, since the engine's lock must be held.
func (e *Engine) ConfineLoan(rank int) {
	if a := e.peers[rank].filling; a != nil && a.task == nil && a.frame == frameLoan {
		binary.LittleEndian.PutUint32(a.note[:], uint32(os.Getpid()))
	}
}

// OffersToACollective returns the lengths of all that looks like an offer to one of the world's collectives from first on.
func OffersToACollective(stream []byte, first uint64) (lengths []int64) {
	for ; len(stream) >= headerSize; stream = stream[1:] {
		h, _ := decodeHeader((*[headerSize]byte)(stream))
		seq, _ := collectiveOf(h.key, first)
		if h.kind >= frameOffer && h.kind <= frameLoan && h.key&collectiveBit != 0 && slotOf(h.key) == 0 && seq >= first {
			lengths = append(lengths, int64(h.size))
		}
	}
	return lengths
}
