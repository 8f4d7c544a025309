package job

import (
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
)

// These messages are the payloads of events of the bootstrap service. A text of engine.MaxText bytes fits its limit
// whatever it holds, because it goes as base64.

// An eventMessage is a control event.
type eventMessage struct {
	Kind         engine.NewsKind
	Rank         int
	Communicator uint64            `json:",omitempty"`
	Seq          uint64            `json:",omitempty"`
	Class        engine.Class      `json:",omitempty"`
	First        uint32            `json:",omitempty"`
	Text         control.RawString `json:",omitempty"`
}

func encodeEvent(e controlEvent) []byte {
	return control.Encode(eventMessage{e.Kind, e.Rank, e.Team, e.Seq, e.Class, uint32(e.First), truncated(e.Text)})
}

// decodeEvent reports false unless payload is an event about one of size ranks.
func decodeEvent(payload []byte, size int) (controlEvent, bool) {
	var m eventMessage
	ok := control.Decode(payload, &m) == nil && m.Rank >= 0 && m.Rank < size
	return controlEvent{Kind: m.Kind, Rank: m.Rank, Team: m.Communicator, Seq: m.Seq, Class: m.Class, First: int(m.First), Text: string(m.Text)}, ok
}

// A failureMessage says why the job has failed. The service passes the culprit on beside it.
type failureMessage struct {
	Class engine.Class
	Text  control.RawString
}

func encodeFailure(f failure) []byte {
	return control.Encode(failureMessage{f.Class, truncated(f.Text)})
}

func decodeFailure(payload []byte, culprit int) (failure, bool) {
	var m failureMessage
	ok := control.Decode(payload, &m) == nil
	return failure{Culprit: culprit, Class: m.Class, Text: string(m.Text)}, ok
}

// gaveUp returns the failure of a rank that cannot go on.
func gaveUp(rank int, why string) failure {
	return failure{Culprit: rank, Class: engine.GaveUp, Text: why}
}

func truncated(text string) control.RawString {
	return control.RawString(text[:min(len(text), engine.MaxText)])
}
