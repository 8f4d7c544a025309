package recovery

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// A message is what an endpoint sends to a watcher: a status, or else a heartbeat.
type message struct {
	Status *status `json:",omitempty"`
	Delay  byte    `json:",omitempty"` // of a heartbeat: the sender's scheduling delay, in delayUnits
}

// A status is a rank's whole state in the recovery protocol. Ranks have their original numbers.
type status struct {
	Gone       []int         // evicted by this rank, or excluded by a view that it has committed to; it only ever grows
	Exited     []int         // seen by this rank to exit without having excluded it
	Leader     int           // the rank from which this one wants a view, or nobody
	Attempt    uint64        // counts the times that it has asked for one, but is 0 until that leader has answered
	Patience   time.Duration // of its Request, so that its leader evicts on its behalf
	Awaited    []int         // the ranks that this one waits for as leader, so that its followers can name them
	Invitation *invitation   // to the watcher
}

// An invitation answers one attempt, so that no rank takes an old view for a new one.
type invitation struct {
	Attempt uint64
	View    view
}

// A view gives the members of a new job and where they meet, or says why there is none.
type view struct {
	PortAbove int    // its bootstrap service's port minus that of the leader's endpoint, which a port mapping preserves
	Nonce     string // from which its secret is derived
	Gone      []int  // all others are its members
	Unreached []int  // if there are any, the survivors have no quorum
}

var errMalformed = errors.New("malformed status")

func (st status) frame() []byte { return control.EncodeFrame(message{Status: &st}) }

func heartbeatFrame(delay time.Duration) []byte {
	return control.EncodeFrame(message{Delay: delayInUnits(delay)})
}

// maxFrame is the limit in a job that began with size ranks. A status has five lists of ranks.
func maxFrame(size int) int { return 1024 + 5*len("65535,")*size }

// readStatuses reads the messages of an endpoint until that fails. The error is io.EOF only if the stream has ended in order.
func readStatuses(r io.Reader, size int, hearDelay func(time.Duration), deliver func(status)) error {
	for {
		var m message
		switch err := control.ReadFrame(r, &m, maxFrame(size)); {
		case err != nil:
			return err
		case m.Status == nil:
			hearDelay(time.Duration(m.Delay) * delayUnit)
		case !m.Status.valid(size):
			return errMalformed
		default:
			deliver(*m.Status)
		}
	}
}

func (st status) valid(size int) bool {
	return isSet(st.Gone, size) && isSet(st.Exited, size) && isSet(st.Awaited, size) && st.Leader >= nobody && st.Leader < size &&
		(st.Invitation == nil || isSet(st.Invitation.View.Gone, size) && isSet(st.Invitation.View.Unreached, size))
}

// Sets of ranks are ascending slices.

func contains(set []int, rank int) bool {
	_, found := slices.BinarySearch(set, rank)
	return found
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func ranksExcept(size int, gone []int) []int {
	ranks := make([]int, 0, size-len(gone))
	for rank := range size {
		if !contains(gone, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// renumber turns original numbers into those of a generation, and leaves out ranks that are not in it.
func renumber(ranks, generation []int) []int {
	var numbers []int
	for _, rank := range ranks {
		if number, found := slices.BinarySearch(generation, rank); found {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func isSet(ranks []int, size int) bool {
	last := -1
	for _, rank := range ranks {
		if rank <= last {
			return false
		}
		last = rank
	}
	return last < size
}
