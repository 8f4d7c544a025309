package engine

import (
	"encoding/binary"
	"math/bits"
)

// What crosses a link is a series of frames, each a header and perhaps a payload.
//
// A short message goes at once, and is paid for with credit that the receiver returns when a receive takes it.
// That bounds the memory for messages that nobody has asked for. A message that is long, or cannot be paid for, is
// offered instead, and its data follows when the receiver accepts. If credit for a short one returns first,
// it is pushed (unless it is synchronous), so that a moment's shortage does not make its sender depend on the receive.
type frameKind uint8

const (
	frameMessage  frameKind = iota + 1 // a whole message
	frameOffer                         // announces a message; both ends number offers, of all kinds, from 1
	frameStarved                       // an offer that may be pushed
	frameLoan                          // an offer whose payload says where the message can be read in place
	frameAccept                        // asks for the data of an offer
	frameDeclined                      // asks for the data of a loan that could not be read
	frameReading                       // says that a loan is being read, or is next to be
	frameTaken                         // says that a loan has been read
	frameData                          // the next part of an accepted offer
	framePush                          // all the data of an offer, accepted or not
	frameCredit                        // only returns credit, as any frame may
	frameClosed                        // the sender has closed the key's team, before the collective whose number is in size
	framePing                          // asks for any frame in return
	frameMeet                          // an errand's offer, which another errand answers as taken
)

const (
	headerSize = 24
	// On a socket, zeros before the header bring a long payload to the start of a cache line. On some CPUs the kernel's
	// copy is much slower when its two buffers are a header's length out of step.
	paddedSize = 64
	minPadded  = 16 << 10
	// maxPayload keeps one long message from holding up the others on its link.
	maxPayload = 1 << 20
	// maxEager is the longest message that may be sent before it is asked for.
	maxEager = 256 << 10
	// maxOffers is how many offers may await an answer from one peer before the user's further sends wait.
	maxOffers = 1 << 16
	// maxAllOffers is the same for those of collectives. A peer that makes this rank hold maxEarly is cut off.
	maxAllOffers, maxEarly = 1 << 18, 1 << 19
	// messageOverhead is the credit that a message costs beyond its length, for the action that holds it.
	messageOverhead = 192
)

type header struct {
	kind frameKind
	size uint64 // of the payload or, in an offer, of the message; 48 bits
	key  uint64 // which receive a message or offer is for, or else which offer is meant
	stamp
}

// A stamp is what a message and its receive must agree on. Go keeps a struct in registers only if it has up to four fields,
// and a header outside them slows a short call by a fifth.
type stamp struct {
	fingerprint uint32
	ordinal     ordinal
}

// encode writes the header with the credit that its frame returns, which has 24 bits.
func (h header) encode(b *[headerSize]byte, credit int) {
	binary.LittleEndian.PutUint64(b[0:], h.size<<16|uint64(h.ordinal.number)<<8|uint64(h.kind))
	binary.LittleEndian.PutUint64(b[8:], h.key)
	binary.LittleEndian.PutUint64(b[16:], uint64(credit)<<40|uint64(h.ordinal.of)<<32|uint64(h.fingerprint))
}

func decodeHeader(b *[headerSize]byte) (h header, credit int) {
	first, last := binary.LittleEndian.Uint64(b[0:]), binary.LittleEndian.Uint64(b[16:])
	return header{frameKind(first), first >> 16, binary.LittleEndian.Uint64(b[8:]), stamp{uint32(last), ordinal{uint8(first >> 8), uint8(last >> 32)}}}, int(last >> 40)
}

// padding returns how many zeros precede the next header, which never starts with one.
func padding(data []byte) int {
	n := 0
	for n < len(data) && data[n] == 0 {
		n++
	}
	return n
}

// A key holds, from the top, the receiver's slot for the team and then collectiveBit. If that is set, there follow
// the low bits of the collective's number, the round of its script and the step's tag. Otherwise a few bits of the
// team's id and the user's tag do. Those bits, like the fingerprint of a collective, keep a stale message from being taken
// by a team that has reused the slot.
const (
	stepBits, roundBits, seqBits = 17, 4, 22

	collectiveBit = 1 << (seqBits + roundBits + stepBits)
	slotShift     = seqBits + roundBits + stepBits + 1
	maxTeams      = 1 << (64 - slotShift)
)

func teamKey(slot uint32) uint64 { return uint64(slot) << slotShift }

func slotOf(key uint64) uint32 { return uint32(key >> slotShift) }

// messageKey gives AnyTag some key, which a wildcard hides.
func (t *Team) messageKey(tag int) uint64 { return t.id&(collectiveBit-1)&^MaxTag | uint64(tag)&MaxTag }

func tagOf(key uint64) int { return int(key & MaxTag) }

func collectiveKey(seq uint64, round, step uint32) uint64 {
	return collectiveBit | seq%(1<<seqBits)<<(roundBits+stepBits) | uint64(round)<<stepBits | uint64(step)
}

// collectiveOf returns the collective nearest to near that a key can belong to, and its round.
func collectiveOf(key, near uint64) (seq uint64, round uint32) {
	const unused = 64 - seqBits
	ahead := int64((key>>(roundBits+stepBits)-near)<<unused) >> unused
	return near + uint64(ahead), uint32(key>>stepBits) % (1 << roundBits)
}

// limits are the bounds of flow control, alike on every rank of a job.
type limits struct {
	window int // the credit that a rank has with each peer
	eager  int // the longest message that is sent unasked
}

func limitsFor(ranks int) limits {
	// About 8 MiB in all, shared out in powers of two.
	window := min(max((8<<20)>>bits.Len(uint(ranks-1)), 64<<10), 4<<20)
	return limits{window: window, eager: min(window/4, maxEager)}
}

func cost(size int) int { return size + messageOverhead }
