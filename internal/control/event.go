package control

import "strconv"

// An Event is news of a job that has formed. All ranks see events in one order, and what a rank sent comes before
// its Left or Lost. Only the job's first Lost or Aborted is reported, since later ones are its consequences;
// but a Lost with a Note, and that of the rank that hosted the service, always are.
type Event struct {
	Kind EventKind
	Rank int
	Note []byte // for Aborted and Noted; for Lost, a text such as "has been silent for 1m0s", unless its connection ended
}

// An EventKind says what happened to an event's rank.
type EventKind int

// The kinds of event.
const (
	Left    EventKind = iota + 1 // Rank called Close or Leave
	Lost                         // Rank's connection ended without Close, or Rank, perhaps this one, was given up
	Aborted                      // some rank, perhaps this one, called Abort with Note and blamed Rank
	Noted                        // Rank published Note, told it to this rank, or left it as its last words
)

// String returns the kind's name in lower case.
func (k EventKind) String() string {
	if k < Left || k > Noted {
		return "EventKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{Left: "left", Lost: "lost", Aborted: "aborted", Noted: "noted"}[k]
}
