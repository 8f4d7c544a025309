package control

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// An Entry is a rank's request to join. The body of its message is: silence, process, card.
type Entry struct {
	Rank, Size int
	Silence    time.Duration
	Process    heartbeat.Process
	Card       []byte
}

const (
	entryHeadSize = 8 + len(heartbeat.Process{})
	minSilence    = 10 * time.Millisecond // keeps signs of life from becoming a busy loop
)

// Message returns the entry as it travels.
func (e Entry) Message() Message {
	body := append(binary.BigEndian.AppendUint64(nil, uint64(e.Silence)), e.Process[:]...)
	return Message{Kind: KindJoin, Rank: e.Rank, Size: e.Size, Body: append(body, e.Card...)}
}

// EntryIn reads and checks the entry in m.
func EntryIn(m Message) (Entry, error) {
	if len(m.Body) < entryHeadSize {
		return Entry{}, errors.New("the request to join is malformed")
	}
	e := Entry{
		Rank: m.Rank, Size: m.Size, Silence: time.Duration(binary.BigEndian.Uint64(m.Body)),
		Process: heartbeat.Process(m.Body[8:]), Card: m.Body[entryHeadSize:],
	}
	return e, e.check()
}

// check holds the rules that need no knowledge of the job; both ends apply them.
func (e Entry) check() error {
	switch {
	case e.Size < 1 || e.Size > MaxRanks:
		return fmt.Errorf("size %d is out of range; use 1 to %d", e.Size, MaxRanks)
	case len(e.Card) > MaxCard:
		return fmt.Errorf("a card of %d bytes is over the limit of %d", len(e.Card), MaxCard)
	case e.Silence != 0 && e.Silence < minSilence:
		return fmt.Errorf("the silence limit is %v; give %v or more, or 0 for none", e.Silence, minSilence)
	}
	return checkRank(e.Rank, e.Size)
}
