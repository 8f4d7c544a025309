// Package tune finds by measurement which algorithm does a call fastest.
//
// Every rank runs the same [Search], and decides only on numbers that the ranks have reduced together,
// so all take the same steps and reach the same result. The package makes no calls itself: its caller gives it a [Timer].
package tune

import (
	"time"

	"github.com/tutti/tutti/internal/sched"
)

// A Timer times batches of one call. What it returns is the same on every rank.
type Timer interface {
	// Time makes the call so many times in a row, which may be none, and waits for all ranks.
	// It returns the mean over the ranks of how long the calls took.
	Time(a sched.Algorithm, calls int) (time.Duration, error)
	// Elapsed returns the time from the start of tuning to the end of the last batch.
	Elapsed() time.Duration
}

// A WallTimer is the [Timer] for real calls. It reads the wall clock, and averages the readings over the ranks.
type WallTimer struct {
	// Start is when tuning began on this rank.
	Start time.Time
	Ranks int
	// Repeat makes the call so many times with the algorithm.
	Repeat func(a sched.Algorithm, calls int) error
	// Sum is an allreduce in place.
	Sum func([]int64) error

	elapsed time.Duration
}

// Time implements [Timer].
func (t *WallTimer) Time(a sched.Algorithm, calls int) (time.Duration, error) {
	start := time.Now()
	if err := t.Repeat(a, calls); err != nil {
		return 0, err
	}
	end := time.Now()
	sums := []int64{int64(end.Sub(start)), int64(end.Sub(t.Start))}
	if err := t.Sum(sums); err != nil {
		return 0, err
	}
	t.elapsed = time.Duration(sums[1] / int64(t.Ranks))
	return time.Duration(sums[0] / int64(t.Ranks)), nil
}

// Elapsed implements [Timer].
func (t *WallTimer) Elapsed() time.Duration { return t.elapsed }
