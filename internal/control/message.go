package control

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// MaxRanks is the size of the largest job.
const MaxRanks = 1 << 16

// The limits, in bytes.
const (
	MaxCard    = 4 << 10
	MaxPayload = 4 << 10 // of a control event
	// maxFrame is for every message but the rank table. It has room for a card or a payload in base64.
	maxFrame = 6 << 10
)

// A message is the unit of a connection to the service. Its kind says which of the other fields it uses.
type message struct {
	Kind    messageKind
	Rank    int           `json:",omitempty"`
	Body    []byte        `json:",omitempty"` // a payload or a text
	Entry   *entry        `json:",omitempty"`
	Table   *table        `json:",omitempty"`
	Reason  Reason        `json:",omitempty"`
	Delay   time.Duration `json:",omitempty"`
	Handled uint64        `json:",omitempty"`
	Open    bool          `json:",omitempty"`
}

type messageKind string

// One of these, but for the last, follows the handshake, and says what the connection is for.
const (
	kindSession messageKind = "session"
	kindRelay   messageKind = "relay"   // for Rank; also opens each stream of a relay, with the Rank to connect it to
	kindRequest messageKind = "request" // for the ID of the job that Body names
	kindApply   messageKind = "apply"   // for a newcomer, to which a launcher may have given a Rank
	kindWatch   messageKind = "watch"   // for the number of newcomers
	kindAdmit   messageKind = "admit"   // to invite them to a job with the Entry's size; the welcome has the new size, and the nonce
	// kindWelcome answers them, and tells the dialer that the service will no longer evict it as unauthenticated.
	// Open says that the service listens on all interfaces. Body is the ID that was requested.
	kindWelcome messageKind = "welcome"
)

// The messages by which a job forms.
const (
	kindJoin     messageKind = "join"     // from a rank: its Entry
	kindDecline  messageKind = "decline"  // from Rank, instead of kindJoin: Body says why it cannot
	kindGiveUp   messageKind = "giveUp"   // from a rank whose context ended in Join
	kindAbsent   messageKind = "absent"   // asks which ranks have yet to join, or lists them in Body
	kindProcess  messageKind = "process"  // from the service: Body is its heartbeat.Process
	kindEnrolled messageKind = "enrolled" // from the service: the rank is in the job, and waits for the others
	kindRefusal  messageKind = "refusal"  // from the service: the Reason, Rank and text of a Refusal
	kindTable    messageKind = "table"    // from the service: the Table of all cards
	kindHasTable messageKind = "hasTable" // from a rank: the table has arrived
)

// The messages from the service about newcomers. It also sends kindDelay as a heartbeat.
const (
	kindWaiting messageKind = "waiting" // to a watcher: Rank is how many there are
	kindInvite  messageKind = "invite"  // to a newcomer: its Entry, and the nonce as the Body
)

// The messages of a running job. A rank sends one of the first five to cause an event, and the service passes it on.
const (
	kindLeft         messageKind = "left"         // from a rank, Body is its final payload, and Handled counts the sends it has dealt with
	kindLost         messageKind = "lost"         // from a rank, this gives up the hosting rank
	kindAborted      messageKind = "aborted"      // Rank is the culprit
	kindPublish      messageKind = "publish"      // a payload for all other ranks; from the service, Rank is its sender
	kindSend         messageKind = "send"         // a payload for one rank; Rank is the other end
	kindAck          messageKind = "ack"          // from the service: it has passed on the oldest unacknowledged left, aborted, publish or send
	kindHost         messageKind = "host"         // from the service: the Rank in its process, or NoRank
	kindFinalPayload messageKind = "finalPayload" // from a closing service to its successor: that of Rank
	kindDelay        messageKind = "delay"        // the scheduling Delay of the sender's process: see heartbeat.Lag
)

// eventKinds has the messages that [Session.Next] returns.
var eventKinds = map[messageKind]EventKind{kindLeft: Left, kindLost: Lost, kindAborted: Aborted, kindPublish: Notified, kindSend: Notified}

func (m message) frame() []byte { return EncodeFrame(m) }

// readMessage reads a frame of at most limit bytes, and checks the ranges that hold in every job.
func readMessage(r io.Reader, limit int) (message, error) {
	var m message
	if err := ReadFrame(r, &m, limit); err != nil {
		return message{}, err
	}
	noRank := m.Rank == NoRank && (m.Kind == kindHost || m.Kind == kindRefusal || m.Kind == kindApply)
	if m.Rank < 0 && !noRank || m.Rank >= MaxRanks || len(m.Body) > MaxPayload || m.Delay < 0 || m.Delay > heartbeat.MaxLag {
		return message{}, fmt.Errorf("a message is beyond the limits: rank %d, delay %v, %d bytes", m.Rank, m.Delay, len(m.Body))
	}
	return m, nil
}

// An entry is a rank's request to join a job.
type entry struct {
	Rank, Size int
	Silence    time.Duration
	Process    heartbeat.Process
	Card       []byte
}

// minSilence keeps heartbeats from becoming a busy loop.
const minSilence = 10 * time.Millisecond

// check applies the rules that need no knowledge of the job. Both ends call it. The entry may be nil.
func (e *entry) check() error {
	switch {
	case e == nil:
		return errors.New("the request to join is malformed")
	case e.Size < 1 || e.Size > MaxRanks:
		return fmt.Errorf("size %d is out of range; use 1 to %d", e.Size, MaxRanks)
	case len(e.Card) > MaxCard:
		return fmt.Errorf("a card of %d bytes is over the limit of %d", len(e.Card), MaxCard)
	case e.Silence != 0 && e.Silence < minSilence:
		return fmt.Errorf("the silence limit is %v; give %v or more, or 0 for none", e.Silence, minSilence)
	}
	return checkRank(e.Rank, e.Size)
}

func checkRank(rank, size int) error {
	if rank < 0 || rank >= size {
		return fmt.Errorf("rank %d is out of range for size %d; use 0 to %d", rank, size, size-1)
	}
	return nil
}

// truncate returns as much of body as a message can hold.
func truncate(body []byte) []byte { return body[:min(len(body), MaxPayload)] }

// goodbye says that the end of the session, which follows, does not mean that the hosting rank is lost.
var goodbye = message{Kind: kindHost, Rank: NoRank}
