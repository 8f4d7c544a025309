package control

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 16

// The limits, in bytes.
const (
	MaxCard = 4 << 10
	MaxNote = 4 << 10
	// MaxRequest is the longest body that a rank sends.
	MaxRequest = max(entryHeadSize+MaxCard, LeaveHeadSize+MaxNote)
)

// A Welcome answers a connection's first message, and tells a rank that the service can no longer evict it as a stranger.
const (
	Welcome        = 1
	WelcomeFromAll = 2 // to a session, from a service that listens on all interfaces
)

// A Message is the unit of a session's stream. On the wire it is: kind, rank, size, length of the body, body.
type Message struct {
	Kind       MessageKind
	Rank, Size int
	Body       []byte
}

const headerSize = 1 + 4 + 4 + 4

// A MessageKind is an EventKind or one of the constants below. A rank sends an EventKind to cause that event.
type MessageKind byte

// The kinds that are no events.
const (
	KindJoin      MessageKind = iota + 64 // from a rank: its entry
	KindGiveUp                            // from a rank whose context ended in Join
	KindTable                             // from the service: all cards
	KindRefusal                           // from the service: why Join failed
	KindEnrolled                          // from the service: the rank is in the job, and waits for the others
	KindHasTable                          // from a rank: the table has arrived
	KindHost                              // from the service: the rank in its process, or none
	KindTell                              // a note for one rank; the message names the other end
	KindDecline                           // from a rank, instead of KindJoin: why it cannot
	KindHeard                             // from the service: it has passed on the oldest tell, Noted, Aborted or Left that it has not yet confirmed
	KindLastWords                         // from a service that is closing, to its successor: those of the rank that it names
	KindAbsent                            // asks which ranks have yet to join, or lists them
	KindProcess                           // from the service: its own
	KindLag                               // the sender's process is busy; the size is its lag in milliseconds

	// One of these follows the handshake, and says what the connection is for.
	KindSession
	KindRelay   // it names the rank
	KindRequest // for an ID, with the job's name, and a size of 1 for TLS; the answer has the same kind
)

// Encode returns the message as it is on the wire.
func (m Message) Encode() []byte {
	data := append(make([]byte, 0, headerSize+len(m.Body)), byte(m.Kind))
	for _, field := range []int{m.Rank, m.Size, len(m.Body)} {
		data = binary.BigEndian.AppendUint32(data, uint32(field))
	}
	return append(data, m.Body...)
}

// ReadMessage reads a message whose body has at most maxBody bytes.
func ReadMessage(r io.Reader, maxBody int) (Message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	rank := binary.BigEndian.Uint32(header[1:])
	size := binary.BigEndian.Uint32(header[5:])
	length := binary.BigEndian.Uint32(header[9:])
	if rank >= MaxRanks || size > MaxRanks || length > uint32(maxBody) {
		return Message{}, fmt.Errorf("a message is beyond the limits: rank %d, size %d, %d bytes", rank, size, length)
	}
	m := Message{Kind: MessageKind(header[0]), Rank: int(rank), Size: int(size)}
	if length > 0 {
		m.Body = make([]byte, length)
	}
	_, err := io.ReadFull(r, m.Body)
	return m, err
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("rank %d is out of range for size %d; use 0 to %d", rank, size, size-1)
	}
	return nil
}

// HostMessage names the rank in the service's process, or none.
func HostMessage(rank int) Message { return Message{Kind: KindHost, Size: rank - NoRank} }

func hostIn(m Message) int { return m.Size + NoRank }

// Goodbye says that the end of the session, which follows, is no rank's loss.
func Goodbye() Message { return HostMessage(NoRank) }

// LagMessage tells the other end of a [pulse.Lag].
func LagMessage(lag time.Duration) Message {
	return Message{Kind: KindLag, Size: int(lag.Milliseconds())}
}

// LagIn returns the lag that m tells of.
func LagIn(m Message) time.Duration { return time.Duration(m.Size) * time.Millisecond }

// LeaveHeadSize is for the number of tells that a leaving rank has dealt with. Its last words follow.
const LeaveHeadSize = 8

// LeaveMessage is the last that a session sends.
func LeaveMessage(tellsHandled uint64, lastWords []byte) Message {
	body := binary.BigEndian.AppendUint64(nil, tellsHandled)
	return Message{Kind: MessageKind(Left), Body: append(body, lastWords[:min(len(lastWords), MaxNote)]...)}
}
