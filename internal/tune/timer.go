// Package tune finds by measurement which algorithm does a call fastest.
//
// Every rank runs the same [Search], and decides only on numbers that the ranks have reduced together,
// so all take the same steps and reach the same result. The package makes no calls itself: its caller gives it a [Timer].
package tune

import (
	"time"

	"github.com/tutti/tutti/internal/sched"
)

// A Timer times turns of one call. What it returns is the same on every rank.
type Timer interface {
	// Time makes the call so many times in a row, which may be none, and returns how long the slowest rank took.
	Time(a sched.Algorithm, calls int) (time.Duration, error)
	// Elapsed returns the time from the start of tuning to the end of the last turn.
	Elapsed() time.Duration
}

// A WallTimer is the [Timer] for real calls.
type WallTimer struct {
	// Start is when tuning began on this rank.
	Start time.Time
	// Repeat makes the call so many times with the algorithm.
	Repeat func(a sched.Algorithm, calls int) error
	// Max is an allreduce in place.
	Max func([]int64) error

	elapsed time.Duration
}

// Time implements [Timer].
func (t *WallTimer) Time(a sched.Algorithm, calls int) (time.Duration, error) {
	times := make([]int64, 2)
	// An untimed call fills the caches, and an allreduce lines the ranks up. A call that takes a whole turn needs neither.
	if calls > 1 {
		if err := t.Repeat(a, 1); err != nil {
			return 0, err
		}
		if err := t.Max(times); err != nil {
			return 0, err
		}
	}
	start := time.Now()
	if err := t.Repeat(a, calls); err != nil {
		return 0, err
	}
	times[0], times[1] = int64(time.Since(start)), int64(time.Since(t.Start))
	err := t.Max(times)
	t.elapsed = time.Duration(times[1])
	return time.Duration(times[0]), err
}

// Elapsed implements [Timer].
func (t *WallTimer) Elapsed() time.Duration { return t.elapsed }
