package heartbeat

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// timeSlice is how long Go lets a goroutine compute while others wait for its processor.
	timeSlice = 20 * time.Millisecond
	// usualQueue is how many goroutines may be waiting for each processor in a process that is not busy.
	usualQueue = 2
	// waitsPerAnswer is how often the goroutines that carry a question and its answer may each have to wait their turn.
	waitsPerAnswer = 4
	// MaxLag keeps a burst of short goroutines from hiding a stop that follows it for long.
	MaxLag = time.Minute
)

// Lag returns how long a goroutine of this process may have to wait for a processor, or 0 if that is too short to matter.
// Goroutines have no priorities, so one that gives or hears signs of life waits like any other.
func Lag() time.Duration {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	queue := int64(runnable[0].Value.Uint64())/int64(runtime.GOMAXPROCS(0)) - usualQueue
	return min(time.Duration(max(queue, 0))*timeSlice, MaxLag)
}

// CatchUp lets the goroutines that carry an answer have their turns, unless done reports that it has come.
// That takes no time unless this process is busy.
func CatchUp(done func() bool) {
	for turn := 0; turn < 2*waitsPerAnswer && !done(); turn++ {
		runtime.Gosched()
	}
}

// ReportLag calls tell at every [Interval] in which this process lags, and once when that is over, until stop is closed.
// The calls may overlap.
//
// The first must get through before the limit, although the lag may be longer than that. Go runs a goroutine that a timer
// has started ahead of all others, unless a second timer takes that place. So each beat has a timer of its own.
func ReportLag(limit time.Duration, stop <-chan struct{}, tell func(lag time.Duration)) {
	var lagged atomic.Bool
	var timers [beats]*time.Timer
	for i := range timers {
		timers[i] = time.AfterFunc(MaxLag+limit, func() {
			timers[i].Reset(limit)
			select {
			case <-stop:
				timers[i].Stop()
			default:
				if lag := Lag(); lagged.Swap(lag > 0) || lag > 0 {
					tell(lag)
				}
			}
		})
		timers[i].Reset(time.Duration(2*i+1) * Interval(limit) / 2) // between the beats of other timers
	}
	<-stop
	for _, timer := range timers {
		timer.Stop()
	}
}
