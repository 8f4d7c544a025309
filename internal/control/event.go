package control

import "time"

// An Event is a control event of a job that has formed. All ranks see events in one order, and what a rank sent comes before
// its Left or Lost. Only the job's first Lost or Aborted is reported, since later ones are its consequences.
// But a Lost with a text, and the Lost of the rank that hosted the service, are always reported.
type Event struct {
	Kind    EventKind
	Rank    int
	Payload []byte // for Aborted and Notified; for Lost, a text such as "has been silent for 1m0s", unless its connection ended
}

// An EventKind says what happened to an event's rank.
type EventKind string

// The kinds of event.
const (
	Left     EventKind = "left"     // Rank called Close or StartLeaving
	Lost     EventKind = "lost"     // Rank's connection ended without Close, or Rank, perhaps this one, was given up
	Aborted  EventKind = "aborted"  // some rank, perhaps this one, called Abort and blamed Rank
	Notified EventKind = "notified" // Rank published a payload, sent it to this rank, or left it as its final payload
)

// SilentFor is the text of the Lost event for a rank that has exceeded the silence limit.
func SilentFor(limit time.Duration) string { return "has been silent for " + limit.String() }
