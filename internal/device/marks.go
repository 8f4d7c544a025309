package device

import (
	"slices"

	"github.com/tutti/tutti/internal/device/cuda"
)

// marks are the work that the program had queued in its own streams when a call began. The host waits for that,
// and not our stream: work that was queued behind a stream that never moves could not be taken back.
type marks struct {
	gpu    cuda.GPU
	events []cuda.Event
	err    error
}

func (d *Device) mark(regions []Region) (m marks) {
	m.gpu = d.GPU
	if m.gpu == nil {
		return m
	}
	var seen []cuda.Stream
	for _, r := range regions {
		if len(r.memory) == 0 || m.err != nil || slices.Contains(seen, r.Stream) {
			continue
		}
		seen = append(seen, r.Stream)
		var idle bool
		if idle, m.err = m.gpu.Idle(r.Stream); idle || m.err != nil {
			continue
		}
		var event cuda.Event
		if event, m.err = m.gpu.Mark(r.Stream); m.err == nil {
			m.events = append(m.events, event)
		}
	}
	return m
}

// A patience says when to stop waiting. A context is one.
type patience interface {
	Done() <-chan struct{}
	Err() error
}

func (m marks) await(p patience) error {
	for _, event := range m.events {
		err := poll(func() (bool, error) {
			if reached, err := m.gpu.Reached(event); reached || err != nil {
				return reached, failed(err)
			}
			return false, p.Err()
		})
		if err != nil {
			return err
		}
	}
	return failed(m.err)
}

func (m marks) drop() {
	for _, event := range m.events {
		_ = m.gpu.DestroyEvent(event) // a failed device has said so already
	}
}
