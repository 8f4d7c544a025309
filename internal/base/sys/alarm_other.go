//go:build !linux

package sys

import "time"

// An Alarm is a timer in the kernel. It exists on Linux only.
type Alarm struct{}

// NewAlarm returns nil.
func NewAlarm(func()) *Alarm { return nil }

// Set does nothing.
func (*Alarm) Set(time.Duration) {}

// Close does nothing.
func (*Alarm) Close() {}
