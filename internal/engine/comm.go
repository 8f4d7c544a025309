package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
	"github.com/tutti/tutti/internal/engine/plan"
)

// A Comm is a communicator: some of the job's ranks, with traffic and failures of their own.
// All those of a rank share its engine and its links. The first, the world, holds every rank, and the others end with it.
type Comm struct {
	call.Group
	// Unfenced counts the windows that have accesses for a fence to carry out.
	Unfenced atomic.Int32

	engine   *Engine
	context  uint32      // this rank's id for it, which members put in what they send here
	contexts []uint32    // each member's
	byJob    map[int]int // ranks by their rank in the job; nil for the world
	nextSeq  uint64      // the number of the next collective that has no key
	requests list.List[*Request]
	count    requestCount
	drains   []*drain

	planner   plan.Planner
	ordinals  ordinals
	order     callOrder
	keys      *negotiator // nil until the first keyed collective
	absences  absences
	buffer    sendBuffer
	status    status
	unheard   []ControlEvent // that came before the members were known
	unclaimed []*Request     // started ones that failed by themselves, until their faults are returned
}

// A requestCount counts requests in progress.
type requestCount struct{ programs, buffered int }

func (n *requestCount) total() int { return n.programs + n.buffered }

func (n *requestCount) add(r *Request, change int) {
	if r.buffered {
		n.buffered += change
	} else {
		n.programs += change
	}
}

// A registry holds an engine's communicators.
//
// Each rank picks its context ids for itself, so several communicators can be made at once with no agreement on a free id.
type registry struct {
	byContext   map[uint32]*Comm
	byID        map[uint64]*Comm
	unreported  map[*Comm]bool // stopped ones that have something for the world's close to tell
	lastContext uint32
	requests    requestCount // of all
}

func newRegistry() registry {
	return registry{byContext: map[uint32]*Comm{}, byID: map[uint64]*Comm{}, unreported: map[*Comm]bool{}}
}

// freeContext returns the id that has been unused for longest, so that stale messages find nobody.
func (r *registry) freeContext() (uint32, error) {
	if len(r.byContext) == p2p.MaxContexts {
		return 0, call.Invalid("this rank has %d communicators open; close those that it is done with", p2p.MaxContexts)
	}
	for {
		r.lastContext = (r.lastContext + 1) % p2p.MaxContexts
		if r.byContext[r.lastContext] == nil {
			return r.lastContext, nil
		}
	}
}

func (r *registry) remove(c *Comm) {
	delete(r.byContext, c.context)
	if r.byID[c.ID] == c {
		delete(r.byID, c.ID)
	}
}

func (e *Engine) newComm(id uint64, context uint32) *Comm {
	c := &Comm{Group: call.Group{ID: id}, engine: e, context: context, status: status{done: make(chan struct{}), told: nothingToTell}}
	e.comms.byContext[context], e.comms.byID[id] = c, c
	e.endpoint.OpenContext(context)
	return c
}

func (c *Comm) setMembers(members []int32, contexts []uint32) {
	e := c.engine
	c.Members, c.Size, c.contexts = members, len(members), contexts
	if c != e.world {
		c.byJob = make(map[int]int, len(members))
		for rank, job := range members {
			c.byJob[int(job)] = rank
		}
	}
	c.Rank = c.rankOf(e.Rank)
	c.planner.Config = plan.Config{
		Group: &c.Group, Host: operand{c}.Host, Cache: func(rank int) int32 { return e.Places[members[rank]].Cache },
		Oversubscribed: e.AnyOversubscribed, Far: &e.Far, EagerLimit: p2p.EagerLimit(e.Size),
		Shared: !slices.ContainsFunc(members, func(job int32) bool { return !e.near(int(job)) }), Overlaps: &e.checker.overlaps,
	}
}

// Engine returns what the communicator shares with the rank's others.
func (c *Comm) Engine() *Engine { return c.engine }

// JobRank returns a member's rank in the job.
func (c *Comm) JobRank(rank int) int { return int(c.Members[rank]) }

// OnHost returns how many of the members below a rank are on this rank's host. It needs no lock.
func (c *Comm) OnHost(below int) (n int) {
	for rank := range below {
		if host := (operand{c}).Host; host(rank) == host(c.Rank) {
			n++
		}
	}
	return n
}

// rankOf returns the member that has a rank in the job, or NoPeer.
func (c *Comm) rankOf(job int) int {
	if c == c.engine.world {
		return job
	}
	if rank, ok := c.byJob[job]; ok {
		return rank
	}
	return call.NoPeer
}

// tasks yields the calls in progress. The loop may end the one that it is given.
func (c *Comm) tasks(yield func(*task) bool) {
	for r := range c.requests.All {
		for i := 0; i < len(r.tasks); i++ { //nolint:intrange // the loop changes the length
			if t := r.tasks[i]; !t.over && !yield(t) {
				return
			}
		}
	}
}

// A Member is one rank of a new communicator.
type Member struct {
	Rank    int // in the parent
	Context uint32
}

// Propose begins a communicator of the ranks that give the same color, whose context ids c's next collective must exchange.
// Messages for it are kept from now on, since another rank may be through first. Form or Withdraw must follow.
func (c *Comm) Propose(color int64) (proposed *Comm, context uint32, err error) {
	e := c.engine
	e.driver.Lock()
	defer e.driver.Unlock()
	if context, err = e.comms.freeContext(); err != nil {
		return nil, 0, err
	}
	id := sha256.Sum256(fmt.Appendln(nil, c.ID, c.nextSeq, color))
	return e.newComm(binary.LittleEndian.Uint64(id[:])|1, context), context, nil
}

// Form completes a proposed communicator with its members, in the order of their new ranks.
func (c *Comm) Form(parent *Comm, members []Member) {
	e := c.engine
	e.driver.Lock()
	defer e.driver.Unlock()
	jobs, contexts := make([]int32, len(members)), make([]uint32, len(members))
	for rank, m := range members {
		jobs[rank], contexts[rank] = parent.Members[m.Rank], m.Context
	}
	c.setMembers(jobs, contexts)
	c.planner.SetTable(parent.planner.Table())
	if e.stopped {
		e.failures.endWithJob(c)
	}
	for _, event := range c.unheard {
		c.hear(event)
	}
	c.unheard = nil
}

// Withdraw gives up a proposed communicator. If the parent has failed, some ranks may have formed it all the same, and are told.
func (c *Comm) Withdraw(parent *Comm) {
	e := c.engine
	e.driver.Lock()
	defer e.driver.Unlock()
	if cause := parent.status.event; cause.Kind == Failed && !e.stopped {
		// A rank that has not proposed it yet ignores events about it, so it must have heard of the parent's failure by then.
		parent.publish(cause, ControlEvent{Kind: Failed, Comm: c.ID, Rank: e.Rank, Class: call.GaveUp, Text: fmt.Sprintf(
			"rank %d of the communicator that it was made from did not get it: %v", parent.Rank, parent.status.fault.Err)})
	}
	c.fail(call.NoPeer, call.ErrClosed, nil)
}
