package profile

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// A Collector gathers the updates of a job's ranks, and writes its files. Its methods are safe for concurrent use.
type Collector struct {
	output  Output
	relay   *control.Relay // nil in a job of one process
	running sync.WaitGroup
	// closed is cancelled by Close, and ended also once all ranks have hung up.
	closed, ended  context.Context
	setClosed, end context.CancelFunc
	allHeard       chan struct{} // closed once every rank has sent an update

	saving  sync.Mutex
	saved   int          // the count of updates in the files
	took    atomic.Int64 // how long the last save took
	rescued atomic.Int64 // when Rescue last wrote

	mu      sync.Mutex
	ranks   []*update // the latest of each, with all its spans
	updates int
	heard   int // how many ranks have sent an update
	hungUp  int
	failed  bool
	changed chan struct{} // closed and replaced at each change
}

// Collect starts a collector for ranks in this process, which [Collector.Connect] serves.
func Collect(size int, output Output) *Collector {
	c := &Collector{output: output, ranks: make([]*update, size), changed: make(chan struct{}), allHeard: make(chan struct{})}
	c.closed, c.setClosed = context.WithCancel(context.Background())
	c.ended, c.end = context.WithCancel(c.closed)
	if output.canRewrite() {
		c.running.Go(c.savePeriodically)
	}
	return c
}

// Connect returns a rank's end of a connection.
func (c *Collector) Connect() net.Conn {
	ours, theirs := net.Pipe()
	c.serve(ours)
	return theirs
}

// Listen starts a collector that ranks reach with [Dial], before their job has formed.
// It uses the relay of the bootstrap service, since that is the one place that all ranks can reach.
// Its rank on the relay is size, which no real rank has.
func Listen(ctx context.Context, id control.ID, size int, output Output) (*Collector, error) {
	if size >= control.MaxRanks {
		return nil, fmt.Errorf("a job with a profile can have at most %d ranks", control.MaxRanks-1)
	}
	relay, err := control.OpenRelay(ctx, id, size)
	if err != nil {
		return nil, err
	}
	c := Collect(size, output)
	c.relay = relay
	c.running.Go(func() {
		for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
			c.serve(conn)
		}
	})
	return c, nil
}

// Dial connects a rank to the collector of its job, which has formed. A relay that is opened after that can only dial,
// so it does not replace the one that the mux transport has opened for this rank.
func Dial(ctx context.Context, id control.ID, rank, size int) (net.Conn, error) {
	relay, err := control.OpenRelay(ctx, id, rank)
	if err != nil {
		return nil, err
	}
	defer func() { _ = relay.Close() }() // the connection stays
	return relay.Dial(ctx, size)
}

// change runs f under the lock, and wakes those who wait for a change.
func (c *Collector) change(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Collector) serve(conn net.Conn) {
	context.AfterFunc(c.closed, func() { _ = conn.Close() })
	c.running.Go(func() {
		for {
			u, err := readUpdate(conn, len(c.ranks))
			if err != nil {
				break
			}
			c.change(func() { c.keep(u) })
			if control.WriteFrame(conn, ack{}, maxFrame) != nil {
				break
			}
		}
		_ = conn.Close()
		c.change(func() {
			c.hungUp++
			if c.hungUp == len(c.ranks) {
				c.end()
			}
		})
	})
}

func (c *Collector) keep(u *update) {
	if last := c.ranks[u.Rank.Rank]; last != nil {
		u.Spans = append(last.Spans, u.Spans...)
	} else {
		c.heard++
		if c.heard == len(c.ranks) {
			close(c.allHeard)
		}
	}
	c.ranks[u.Rank.Rank], c.failed = u, c.failed || u.State == Failed
	c.updates++
}

// AwaitCallers returns once all ranks have sent their first update, or stop is closed.
func (c *Collector) AwaitCallers(ctx context.Context, stop <-chan struct{}) error {
	select {
	case <-c.allHeard:
	case <-stop:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// AwaitEnd returns once all ranks have hung up, or no update has come for a while:
// for silence plus the longest interval between updates, or for [Hurry] once the job has failed. A silence of zero is no limit.
func (c *Collector) AwaitEnd(ctx context.Context, silence time.Duration) error {
	for {
		c.mu.Lock()
		failed, changed := c.failed, c.changed
		c.mu.Unlock()
		var silent <-chan time.Time
		if failed {
			silent = time.After(Hurry)
		} else if silence > 0 {
			silent = time.After(silence + maxInterval)
		}
		select {
		case <-changed:
		case <-c.ended.Done():
			return nil
		case <-silent:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Awaited returns the ranks that have not sent their last update.
func (c *Collector) Awaited() (ranks []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for rank, u := range c.ranks {
		if u == nil || u.State == Running {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Empty reports whether no rank has sent anything.
func (c *Collector) Empty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.updates == 0
}

// Finished returns how many ranks have sent their last update.
func (c *Collector) Finished() int { return len(c.ranks) - len(c.Awaited()) }

// Close stops collecting, and writes the files. It may be called again.
func (c *Collector) Close() error {
	c.setClosed()
	if c.relay != nil {
		_ = c.relay.Close() // its error is always nil
	}
	c.running.Wait()
	return c.save()
}
