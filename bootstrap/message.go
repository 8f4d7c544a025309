package bootstrap

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 16

const (
	maxCard = 4 << 10
	maxNote = 4 << 10
	// maxRequest is the longest body that a rank sends.
	maxRequest = max(entryHeadSize+maxCard, leaveHeadSize+maxNote)
)

// A welcome answers a connection's first message, and tells a rank that the service can no longer evict it as a stranger.
const (
	welcome        = 1
	welcomeFromAll = 2 // to a session, from a service that listens on all interfaces
)

// A message is the unit of a session's stream. On the wire it is: kind, rank, size, length of the body, body.
type message struct {
	kind       messageKind
	rank, size int
	body       []byte
}

const headerSize = 1 + 4 + 4 + 4

// A messageKind is an EventKind or one of the constants below. A rank sends an EventKind to cause that event.
type messageKind byte

const (
	kindJoin     messageKind = iota + 64 // from a rank: its entry
	kindGiveUp                           // from a rank whose context ended in Join
	kindTable                            // from the service: all cards
	kindRefusal                          // from the service: why Join failed
	kindEnrolled                         // from the service: the rank is in the job, and waits for the others
	kindHasTable                         // from a rank: the table has arrived
	kindHost                             // from the service: the rank in its process, or none
	kindTell                             // a note for one rank; the message names the other end
	kindDecline                          // from a rank, instead of kindJoin: why it cannot

	// One of these follows the handshake, and says what the connection is for.
	kindSession
	kindRelay   // it names the rank
	kindRequest // for an ID, with the job's name, and a size of 1 for TLS; the answer has the same kind
)

func (m message) encode() []byte {
	data := append(make([]byte, 0, headerSize+len(m.body)), byte(m.kind))
	for _, field := range []int{m.rank, m.size, len(m.body)} {
		data = binary.BigEndian.AppendUint32(data, uint32(field))
	}
	return append(data, m.body...)
}

func readMessage(r io.Reader, maxBody int) (message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message{}, err
	}
	rank := binary.BigEndian.Uint32(header[1:])
	size := binary.BigEndian.Uint32(header[5:])
	length := binary.BigEndian.Uint32(header[9:])
	if rank >= MaxRanks || size > MaxRanks || length > uint32(maxBody) {
		return message{}, fmt.Errorf("a message is beyond the limits: rank %d, size %d, %d bytes", rank, size, length)
	}
	m := message{kind: messageKind(header[0]), rank: int(rank), size: int(size)}
	if length > 0 {
		m.body = make([]byte, length)
	}
	_, err := io.ReadFull(r, m.body)
	return m, err
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("rank %d is out of range for size %d; use 0 to %d", rank, size, size-1)
	}
	return nil
}
