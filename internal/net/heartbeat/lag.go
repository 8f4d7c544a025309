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
	// waitsPerAnswer is how many times a request and its answer may wait for a processor within one process.
	waitsPerAnswer = 4
	// MaxLag bounds the lag, so that a burst of short goroutines does not long delay the detection of a stop that follows it.
	MaxLag = time.Minute
)

// Lag returns how long a goroutine of this process may have to wait for a processor, or 0 if that is too short to matter.
// Goroutines have no priorities, so one that sends or receives heartbeats waits like any other.
func Lag() time.Duration {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	queue := int64(runnable[0].Value.Uint64())/int64(runtime.GOMAXPROCS(0)) - usualQueue
	return min(time.Duration(max(queue, 0))*timeSlice, MaxLag)
}

// CatchUp yields to the goroutines that may be carrying an answer, until done reports that it has come.
// That takes no time unless this process is busy.
func CatchUp(done func() bool) {
	for turn := 0; turn < 2*waitsPerAnswer && !done(); turn++ {
		runtime.Gosched()
	}
}

// ReportLag calls tell at every [Interval] in which this process lags, and once when that is over, until stop is closed.
// The calls may overlap.
//
// The first report must go out within the limit, even if the lag is longer than that. Go runs a goroutine that a timer
// has started ahead of all others, unless a second timer takes that place. So each heartbeat has a timer of its own.
func ReportLag(limit time.Duration, stop <-chan struct{}, tell func(lag time.Duration)) {
	var lagged atomic.Bool
	var timers [beatsPerLimit]*time.Timer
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
		timers[i].Reset(time.Duration(2*i+1) * Interval(limit) / 2) // halfway between the ticks of other timers
	}
	<-stop
	for _, timer := range timers {
		timer.Stop()
	}
}
