package job

import (
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
)

// These messages are the payloads of events of the bootstrap service. A text of engine.MaxText bytes fits its limit
// whatever it holds, because it goes as base64.

// An eventMessage is a control event whose text need not be UTF-8.
type eventMessage struct {
	engine.ControlEvent
	Text control.RawString `json:",omitempty"`
}

// encodeEvent shortens a reply that is too long for a payload: it drops the oldest calls first, and then the last rounds.
func encodeEvent(e engine.ControlEvent) []byte {
	for {
		payload := control.Encode(eventMessage{e, truncated(e.Text)})
		if len(payload) <= control.MaxPayload || e.Reply == nil {
			return payload
		}
		reply := *e.Reply
		if len(reply.Calls) > 0 {
			reply.Calls = reply.Calls[1:]
		} else {
			reply.Rounds = reply.Rounds[:len(reply.Rounds)-1]
		}
		e.Reply = &reply
	}
}

// decodeEvent reports false unless payload is an event about one of size ranks.
func decodeEvent(payload []byte, size int) (engine.ControlEvent, bool) {
	var m eventMessage
	ok := control.Decode(payload, &m) == nil && m.First >= 0 && m.Rank >= 0 && m.Rank < size
	m.ControlEvent.Text = string(m.Text)
	return m.ControlEvent, ok
}

// A failureMessage says why the job has failed. The service passes the culprit on beside it.
type failureMessage struct {
	Class call.Class
	Text  control.RawString
}

func encodeFailure(f call.Notice) []byte {
	return control.Encode(failureMessage{f.Class, truncated(f.Text)})
}

func decodeFailure(payload []byte, culprit int) (call.Notice, bool) {
	var m failureMessage
	ok := control.Decode(payload, &m) == nil
	return call.Notice{Culprit: culprit, Class: m.Class, Text: string(m.Text)}, ok
}

func truncated(text string) control.RawString {
	return control.RawString(text[:min(len(text), engine.MaxText)])
}
