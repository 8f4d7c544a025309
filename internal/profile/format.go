// Package profile records where the ranks of a job spend their time, and gathers that into one file.
package profile

import "time"

// A profile's format and version. Every later release must read every version.
const (
	Format  = "tutti-profile"
	Version = 1
)

// NoPeer is the partner of a call that has none.
const NoPeer = -1

// A Job is the contents of a profile. Ranks have their numbers in the job, whatever the communicator.
type Job struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Size    int    `json:"size"`
	Ranks   []Rank `json:"ranks"` // ascending; one that was never heard from is left out
}

// A State says how much of a rank's life its entry covers.
type State string

// The states.
const (
	Closed  State = "closed"  // all of it
	Failed  State = "failed"  // up to the job's failure
	Running State = "running" // up to its last update, after which it went on, died or exited without Close
)

// A Rank is what one rank has done since it joined.
type Rank struct {
	Rank    int           `json:"rank"`
	Host    string        `json:"host"`
	Command []string      `json:"command"`
	Start   time.Time     `json:"start"`
	Wall    time.Duration `json:"wallNs"`
	State   State         `json:"state"`
	Failure string        `json:"failure,omitempty"`
	Records []Record      `json:"records"`
	Regions []Region      `json:"regions"`
	Peers   []Peer        `json:"peers"` // ascending; only those that it has dealt with
}

// A Key is what the calls of a record have in common.
type Key struct {
	Call string `json:"call"` // as errors name it: "allreduce", "send", "receive", "split", "put"
	// Kind is "collective", "send", "receive" or "other".
	Kind        string `json:"kind"`
	Nonblocking bool   `json:"nonblocking,omitempty"`
	Region      string `json:"region,omitempty"` // the nested regions from the outermost, joined by slashes
	Algorithm   string `json:"algorithm,omitempty"`
	Peer        int    `json:"peer"` // the partner, or the root
	// Size is 0 or a power of two. Each call had at least so many bytes, and less than twice that.
	Size int64 `json:"size"`
	// Merged is set for the calls that came when the rank had no room for more records.
	// They are told apart by Call, Kind and Nonblocking alone.
	Merged bool `json:"merged,omitempty"`
}

// A Record sums up calls. Their time is that for which they kept the program waiting; calls given together share theirs equally.
type Record struct {
	Key
	Count  int64         `json:"count"`
	Failed int64         `json:"failed,omitempty"` // how many of them failed; their bytes count as 0
	Bytes  int64         `json:"bytes"`
	Time   time.Duration `json:"timeNs"`
	Least  time.Duration `json:"leastNs"`
	Most   time.Duration `json:"mostNs"`
}

// A Region sums up the finished visits to a region. Its time includes that of the regions within it.
type Region struct {
	Name  string        `json:"name"`
	Count int64         `json:"count"`
	Time  time.Duration `json:"timeNs"`
}

// A Peer sums up a rank's traffic with another, or with itself.
type Peer struct {
	Rank int `json:"rank"`
	// The program's own sends and receives.
	Sent          int64 `json:"sent,omitempty"`
	SentBytes     int64 `json:"sentBytes,omitempty"`
	Received      int64 `json:"received,omitempty"`
	ReceivedBytes int64 `json:"receivedBytes,omitempty"`
	// LinkBytes is all data sent to it, that within collectives too.
	LinkBytes int64 `json:"linkBytes,omitempty"`
	// Waited is how long calls were idle until the peer sent or took something. The peer may itself have been waiting.
	Waited time.Duration `json:"waitedNs,omitempty"`
}
