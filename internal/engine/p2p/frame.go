package p2p

import (
	"encoding/binary"
	"errors"
)

// A link carries a series of frames, each a header and perhaps a payload.
//
// A short message is eager: it goes at once, and is paid for with credit. A message that is long, or cannot be paid for,
// goes by rendezvous: the sender offers it with an RTS (request to send), and the data follows the receiver's CTS (clear to send).
// Between hosts, the start of that data goes early: it is paid for too, and fills the line until the CTS comes.
// Both ends number the offers on a link from 1.
type frameKind uint8

const (
	frameEager      frameKind = iota + 1 // a whole message
	frameRTS                             // offers a message
	frameStarvedRTS                      // offers a short one for lack of credit; it is pushed if credit returns before a CTS
	frameDirectRTS                       // offers one whose data is on a device
	frameCTS                             // asks for the data of an offer
	frameDirectCTS                       // answers a direct RTS: the two ends move the data themselves
	frameData                            // a part of an offer that is accepted, or early
	framePush                            // all the data of a starved offer, accepted or not
	frameCredit                          // only returns credit, as any frame may
	frameClosed                          // the sender has closed the key's context, before the collective whose number is in size
	framePing                            // asks for any frame in return
	frameArena                           // gives the address of the sender's arena: its token as the key, its descriptor as the size, and its process as the fingerprint
	frameLoan                            // says where the data of the next RTS lies: the address as the size, and the epoch as the key
	frameEarly                           // says how many bytes of the next RTS are paid for, and follow unasked; its key is 0 if the RTS needs no answer
	frameWindow                          // asks for the size as the sender's window
	frameGrant                           // answers that: the receiver's window grows by the size
	frameBulk                            // the data of offers goes on the bulk link from now on
	frameFetched                         // answers an RTS whose data the receiver has already: it was lent, or early
)

const (
	headerSize = 24
	// On a socket, zeros before the header bring a long payload to the start of a cache line. On some CPUs the kernel's
	// copy is much slower when its two buffers are a header's length out of step.
	paddedSize = 64
	minPadded  = 16 << 10
	// maxPayload keeps one long message from holding up the others on its link.
	maxPayload = 1 << 20
	// maxRemotePayload is the same between hosts, where a byte may take much longer.
	maxRemotePayload = 128 << 10
	// offsetUnit is the unit in which a data frame gives its place in the message.
	offsetUnit = 4 << 10
)

var errBadFrame = errors.New("it sent a malformed frame")

type header struct {
	kind frameKind
	size uint64 // of the payload or, in an RTS, of the message; 48 bits
	key  Key    // which receive a message or RTS is for, or else the number of an offer
	// In a data frame, the fingerprint holds the offset.
	Stamp
}

// A Stamp is what a message and its receive must agree on. Go keeps a struct in registers only if it has up to four fields,
// and a header outside them slows a short call by a fifth.
type Stamp struct {
	Fingerprint uint32 // of a collective's arguments, or else the ID of the element type
	Ordinal     Ordinal
}

// An Ordinal says which of several like persistent collectives a message is of: "number 2 of 3", with the 2 in the low byte.
// It is zero for other calls.
type Ordinal uint16

// encode writes the header with the credit that its frame returns, which has 24 bits.
func (h header) encode(b *[headerSize]byte, credit int) {
	binary.LittleEndian.PutUint64(b[0:], h.size<<16|uint64(h.Ordinal&0xff)<<8|uint64(h.kind))
	binary.LittleEndian.PutUint64(b[8:], uint64(h.key))
	binary.LittleEndian.PutUint64(b[16:], uint64(credit)<<40|uint64(h.Ordinal>>8)<<32|uint64(h.Fingerprint))
}

func decodeHeader(b *[headerSize]byte) (h header, credit int) {
	first, last := binary.LittleEndian.Uint64(b[0:]), binary.LittleEndian.Uint64(b[16:])
	stamp := Stamp{uint32(last), Ordinal(first>>8&0xff | last>>24&0xff00)}
	return header{frameKind(first), first >> 16, Key(binary.LittleEndian.Uint64(b[8:])), stamp}, int(last >> 40)
}

// padding returns how many zeros precede the next header, which never starts with one.
func padding(data []byte) int {
	n := 0
	for n < len(data) && data[n] == 0 {
		n++
	}
	return n
}
