package device

import (
	"slices"

	"github.com/tutti/tutti/internal/device/cuda"
)

// streamEvents stand for the work that the program had queued in its own streams when a call began.
// The host waits for them, not our stream: work queued behind a stream that is stuck could not be cancelled.
type streamEvents struct {
	gpu    cuda.GPU
	events []cuda.Event
	err    error
}

func (d *Device) recordEvents(regions []Region) (se streamEvents) {
	se.gpu = d.GPU
	if se.gpu == nil {
		return se
	}
	var seen []cuda.Stream
	for _, r := range regions {
		if len(r.memory) == 0 || se.err != nil || slices.Contains(seen, r.Stream) {
			continue
		}
		seen = append(seen, r.Stream)
		var idle bool
		if idle, se.err = se.gpu.Idle(r.Stream); idle || se.err != nil {
			continue
		}
		var event cuda.Event
		if event, se.err = se.gpu.RecordEvent(r.Stream); se.err == nil {
			se.events = append(se.events, event)
		}
	}
	return se
}

// A canceler says when to stop waiting. A context is one, and so is an execution.
type canceler interface {
	Done() <-chan struct{}
	Err() error
}

func (se streamEvents) await(ctx canceler) error {
	for _, event := range se.events {
		if err := poll(ctx, func() (bool, error) { return se.gpu.EventDone(event) }); err != nil {
			return err
		}
	}
	return failed(se.err)
}

func (se streamEvents) destroy() {
	for _, event := range se.events {
		_ = se.gpu.DestroyEvent(event) // a failed device has already been reported
	}
}
