package bootstrap

import "strconv"

// An Event is news of a job that has formed. All ranks see events in one order, and what a rank sent comes before
// its Left or Lost. Only the job's first Lost or Aborted is reported, since later ones are its consequences.
type Event struct {
	Kind EventKind
	Rank int
	Note []byte // for Aborted and Noted
}

// An EventKind says what happened to an event's rank.
type EventKind int

// The kinds of event.
const (
	Left    EventKind = iota + 1 // Rank called Close
	Lost                         // Rank's connection ended without Close
	Aborted                      // some rank, perhaps this one, called Abort with Note and blamed Rank
	Noted                        // Rank, which is not this one, published Note
)

// String returns the kind's name in lower case.
func (k EventKind) String() string {
	if k < Left || k > Noted {
		return "EventKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{Left: "left", Lost: "lost", Aborted: "aborted", Noted: "noted"}[k]
}
