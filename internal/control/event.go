package control

import "strconv"

// An Event is a control event of a job that has formed. All ranks see events in one order, and what a rank sent comes before
// its Left or Lost. Only the job's first Lost or Aborted is reported, since later ones are its consequences.
// But a Lost with a text, and the Lost of the rank that hosted the service, are always reported.
type Event struct {
	Kind    EventKind
	Rank    int
	Payload []byte // for Aborted and Notified; for Lost, a text such as "has been silent for 1m0s", unless its connection ended
}

// An EventKind says what happened to an event's rank.
type EventKind int

// The kinds of event.
const (
	Left     EventKind = iota + 1 // Rank called Close or Leave
	Lost                          // Rank's connection ended without Close, or Rank, perhaps this one, was given up
	Aborted                       // some rank, perhaps this one, called Abort and blamed Rank
	Notified                      // Rank published a payload, sent it to this rank, or left it as its final payload
)

// String returns the kind's name in lower case.
func (k EventKind) String() string {
	if k < Left || k > Notified {
		return "EventKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{Left: "left", Lost: "lost", Aborted: "aborted", Notified: "notified"}[k]
}
