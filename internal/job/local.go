package job

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job/recovery"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/transport"
)

// Local returns each rank's part in a job that lives in this process, and so needs no bootstrap service.
func Local(ctx context.Context, size int, opts Options) ([]*Generation, error) {
	opts.LauncherCollects = false
	if err := opts.readFiles(); err != nil {
		return nil, call.Invalid("%v", err)
	}
	ranks := make([]*Rank, size)
	for i := range ranks {
		ranks[i] = NewRank(ctx, opts)
	}
	return formLocal(ctx, ranks)
}

// formLocal makes a generation of ranks that are all in this process.
func formLocal(ctx context.Context, ranks []*Rank) ([]*Generation, error) {
	size, key := len(ranks), []byte(rand.Text())
	cfg := transport.Config{Host: netaddr.Loopback, Size: size, Key: transportKey(key)}
	meshes, logs, table := make([]*mesh.Mesh, size), make([]*zap.Logger, size), make(rankTable, size)
	for number, r := range ranks {
		cfg.Rank, logs[number] = number, r.opts.Log.With(zap.Int("rank", number))
		m, err := mesh.Listen(ctx, r.opts.Transports, cfg, netaddr.Ports{}, logs[number])
		if err != nil {
			for _, m := range meshes[:number] {
				m.Close()
			}
			return nil, err
		}
		meshes[number], table[number] = m, rankInfo{Endpoints: m.Addresses, Compress: r.opts.Compress, Vote: r.latestVote()}
	}
	places, tally, oversubscribed := table.places(), table.tally(), size > min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	for _, quota := range sys.CPUQuotas() { // GOMAXPROCS rounds a quota up, and may have been set
		oversubscribed = oversubscribed || float64(size) > quota
	}
	generations, all := make([]*Generation, size), &localEngines{engines: make([]*engine.Engine, size)}
	for number, r := range ranks {
		g := newGeneration(r, localNetwork{meshes[number], number, all}, engine.Config{
			Rank: number, Size: size, Places: places, OneProcess: true, Oversubscribed: oversubscribed, AnyOversubscribed: oversubscribed, Log: logs[number],
		})
		generations[number], all.engines[number], g.tally = g, g.engine, tally
		g.serve(meshes[number], key, table, nil)
		g.configure()
	}
	if output := ranks[0].opts.Profile; output.Wanted() {
		collector := profile.Collect(size, output)
		for _, g := range generations {
			g.rank.profile = &profiling{collector: collector, shared: true}
			g.rank.profile.begin(g.engine, collector.Connect(), output.Timeline != "")
		}
		_ = ranks[0].profile.open(context.Background()) // only a context can fail it
	}
	next := &localRecovery{ranks: ranks, done: make(chan struct{}), states: make([]rankState, size)}
	for number, r := range ranks {
		r.enter(generations[number], localRegrouper{next, number})
	}
	return generations, nil
}

// localEngines are all the engines of a generation in this process.
type localEngines struct {
	engines []*engine.Engine
	order   sync.RWMutex // keeps a rank's leaving from overtaking the failure that made it leave
}

// A localNetwork delivers one rank's control events by calling the other ranks' engines.
type localNetwork struct {
	*mesh.Mesh
	number int
	all    *localEngines
}

func (n localNetwork) Abort(f call.Notice) {
	n.toOthers(&n.all.order, func(e *engine.Engine) { e.Failed(f) })
}

func (n localNetwork) Publish(event engine.ControlEvent) {
	n.toOthers(&n.all.order, func(e *engine.Engine) { e.Hear(event) })
}

// Tell does not wait, so that a busy rank does not hold up queries to others. An engine that has left still answers.
func (n localNetwork) Tell(rank int, event engine.ControlEvent) { go n.all.engines[rank].Hear(event) }

func (n localNetwork) Leave(context.Context, engine.ControlEvent) {
	n.Close()
	n.toOthers(n.all.order.RLocker(), func(e *engine.Engine) { e.Left(n.number) })
}

func (n localNetwork) toOthers(lock sync.Locker, deliver func(*engine.Engine)) {
	lock.Lock()
	defer lock.Unlock()
	for number, e := range n.all.engines {
		if number != n.number {
			deliver(e)
		}
	}
}

// A localRecovery forms the next generation of a job in this process, once every rank has called Shrink or is gone.
type localRecovery struct {
	ranks []*Rank
	done  chan struct{} // closed when nothing below changes any more

	mu        sync.Mutex
	states    []rankState
	impatient []int // ranks that have waited long enough
	next      []*Generation
	err       error
}

type rankState uint8

const (
	rankRunning rankState = iota
	rankWaiting
	rankGone
)

// set changes a rank's state, and forms the generation if it was the last one running. It reports false if that has
// happened already.
func (l *localRecovery) set(number int, state rankState) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isClosed(l.done) {
		return false
	}
	l.states[number] = state
	l.formIfAllCame()
	return true
}

// evict gives up on the ranks that are running, as soon as they are no more than half.
func (l *localRecovery) evict(number int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.impatient = append(l.impatient, number); !isClosed(l.done) {
		l.formIfAllCame()
	}
}

func (l *localRecovery) formIfAllCame() {
	waits := func(number int) bool { return l.states[number] == rankWaiting }
	if slices.ContainsFunc(l.impatient, waits) && len(l.in(rankRunning)) <= len(l.in(rankWaiting)) {
		for _, number := range l.in(rankRunning) {
			l.states[number] = rankGone
		}
	}
	if !slices.Contains(l.states, rankRunning) {
		var survivors []*Rank
		for _, number := range l.in(rankWaiting) {
			survivors = append(survivors, l.ranks[number])
		}
		if len(survivors) > 0 {
			l.next, l.err = formLocal(context.Background(), survivors)
		}
		close(l.done)
	}
}

func (l *localRecovery) in(state rankState) (numbers []int) {
	for number, s := range l.states {
		if s == state {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// A localRegrouper is one rank's part in a localRecovery.
type localRegrouper struct {
	*localRecovery
	number int
}

func (l localRegrouper) withdraw() { l.set(l.number, rankGone) }

func (l localRegrouper) regroup(ctx context.Context, _ []int, patience time.Duration) (*Generation, []int, error) {
	if !l.set(l.number, rankWaiting) {
		return nil, nil, recovery.ErrExcluded
	}
	if patience > 0 {
		defer time.AfterFunc(patience, func() { l.evict(l.number) }).Stop()
	}
	select {
	case <-l.done:
	case <-ctx.Done():
		if l.set(l.number, rankGone) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if awaited := l.in(rankRunning); len(awaited) > 0 {
				return nil, nil, fmt.Errorf("%w while waiting for %s", ctx.Err(), ranklist.Format(awaited))
			}
			return nil, nil, ctx.Err()
		}
	}
	if l.err != nil {
		return nil, nil, l.err
	}
	return l.next[slices.Index(l.in(rankWaiting), l.number)], l.in(rankGone), nil
}
