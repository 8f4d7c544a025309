package recovery

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"time"
)

// A status is all that a standby says. It travels as a line of JSON, and a line with a number is a sign of life.
// Ranks have their original numbers.
type status struct {
	Gone       []int       // left out by a job that this rank has joined, or tried to; it only ever grows
	Exited     []int       // seen by this rank to exit without having left it out
	Follows    int         // the leader from which this rank wants a job, or nobody
	Ticket     uint64      // counts the times that it has asked for one, but is 0 until that leader has answered
	Awaited    []int       // by this rank as leader, for the messages of its followers
	Invitation *invitation // to the watcher
}

// An invitation answers one ticket, so that no rank takes an old plan for a new one.
type invitation struct {
	Ticket uint64
	Plan   plan
}

// A plan describes a new job, or says why there is none.
type plan struct {
	PortAbove int    // by how much its bootstrap service's port exceeds its standby's, which is the same through a mapping
	Nonce     string // from which its secret is derived
	Gone      []int  // all others are its members
	Unreached []int  // if there are any, the survivors have no quorum
}

var errMalformed = errors.New("malformed status")

func (st status) encode() []byte {
	line, _ := json.Marshal(st) // it has nothing that can fail
	return append(line, '\n')
}

// readStatuses reads those of a job that began with size ranks, until it fails.
func readStatuses(r io.Reader, size int, hearLag func(time.Duration), deliver func(status)) error {
	const fixed, perRank = 1024, 5 * len("65535,")
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, fixed+perRank*size)
	for lines.Scan() {
		if lag, err := strconv.ParseUint(string(lines.Bytes()), 10, 8); err == nil {
			hearLag(time.Duration(lag) * lagUnit)
			continue
		}
		var st status
		if json.Unmarshal(lines.Bytes(), &st) != nil || !st.valid(size) {
			return errMalformed
		}
		deliver(st)
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.EOF
}

func (st status) valid(size int) bool {
	return isSet(st.Gone, size) && isSet(st.Exited, size) && isSet(st.Awaited, size) && st.Follows >= nobody && st.Follows < size &&
		(st.Invitation == nil || isSet(st.Invitation.Plan.Gone, size) && isSet(st.Invitation.Plan.Unreached, size))
}
