package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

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
