package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// A Team is a communicator: some of the job's ranks, with traffic and failures of their own.
// All teams of a rank share its engine and its links. The first, the world, holds every rank, and the others end with it.
type Team struct {
	Rank, Size int
	// Unfenced counts the windows that have accesses for a fence to carry out.
	Unfenced atomic.Int32

	engine    *Engine
	id        uint64 // the same on every member; 0 for the world
	slot      uint32 // this rank's number for it, which members put in what they send here
	members   []member
	byJob     map[int]int      // ranks by their rank in the job; nil for the world
	shared    bool             // every pair of members shares memory
	placement *sched.Placement // nil until a plan needs it

	requests int    // in progress; with none, ending the team need not look through those of others
	nextSeq  uint64 // the number of the next collective
	tuning   *tuning.Table
	plans    planCache
	recents  recents
	prepared preparations
	overlap
	absences
	inquiries
	sendBuffer
	unheard []News // that came before the members were known
	failure News   // that made it fail, if any did

	fault      *Fault // set once it has failed or closed; nothing of it runs after that
	reported   bool   // a call has returned it
	logged     bool
	unclaimed  []*Request    // started ones that failed by themselves, until their faults are returned
	finalizing bool          // so that its close waits for its buffered sends however long they take
	inherited  bool          // it only holds the buffered sends of one that has closed
	parted     bool          // the members have been told that it is closed
	closed     bool          // by this rank
	stopped    chan struct{} // closed when fault is set
	announced  chan struct{} // closed once the other ranks have been told of the fault
}

type member struct {
	job    int32 // its rank there
	slot   uint32
	closed bool // it has closed the team, and all that it sent has arrived
}

// A Seat is one member of a new team.
type Seat struct {
	Rank int // in the parent
	Slot uint32
}

func (e *Engine) newTeam(id uint64, slot uint32) *Team {
	t := &Team{engine: e, id: id, slot: slot, stopped: make(chan struct{}), announced: make(chan struct{})}
	e.teams[slot] = t
	return t
}

func (t *Team) setMembers(members []member) {
	e := t.engine
	t.members, t.Size = members, len(members)
	t.shared = !slices.ContainsFunc(members, func(m member) bool { return !e.near(e.Rank, int(m.job)) })
	if t == e.world {
		t.Rank = e.Rank
		return
	}
	t.byJob = make(map[int]int, len(members))
	for rank, m := range members {
		t.byJob[int(m.job)] = rank
	}
	t.Rank = t.byJob[e.Rank]
}

// placed returns which members share a host.
func (t *Team) placed() *sched.Placement {
	if t.placement == nil {
		t.placement = sched.Place(t.Size, func(rank int) int32 { return t.engine.Places[t.members[rank].job].Host })
	}
	return t.placement
}

// Engine returns what the team shares with the rank's other teams.
func (t *Team) Engine() *Engine { return t.engine }

// JobRank returns a member's rank in the job.
func (t *Team) JobRank(rank int) int { return int(t.members[rank].job) }

// rankOf returns the member that has a rank in the job, or NoPeer.
func (t *Team) rankOf(job int) int {
	if t == t.engine.world {
		return job
	}
	if rank, ok := t.byJob[job]; ok {
		return rank
	}
	return NoPeer
}

// Propose begins a team of the ranks that give the same color, whose slots t's next collective must exchange.
// Messages for it are kept from now on, since another rank may be through first. Form or Withdraw must follow.
//
// Each rank numbers its teams for itself, so several can be made at once with no agreement on a free number.
func (t *Team) Propose(color int64) (proposed *Team, slot uint32, err error) {
	e := t.engine
	e.lock()
	defer e.unlock()
	if len(e.teams) == maxTeams {
		return nil, 0, Invalid("this rank has %d communicators open; close those that it is done with", maxTeams)
	}
	// A slot rests as long as it can before it is used again, so that stale messages find nobody.
	for e.teams[e.lastSlot] != nil {
		e.lastSlot = (e.lastSlot + 1) % maxTeams
	}
	slot = e.lastSlot
	e.lastSlot = (e.lastSlot + 1) % maxTeams
	id := sha256.Sum256(fmt.Appendln(nil, t.id, t.nextSeq, color))
	return e.newTeam(binary.LittleEndian.Uint64(id[:])|1, slot), slot, nil
}

// Form completes a proposed team with its members' seats, in the order of their new ranks.
func (t *Team) Form(parent *Team, seats []Seat) {
	e := t.engine
	e.lock()
	defer e.unlock()
	members := make([]member, len(seats))
	for rank, seat := range seats {
		members[rank] = member{job: parent.members[seat.Rank].job, slot: seat.Slot}
	}
	t.setMembers(members)
	t.tuning = parent.tuning
	if e.fault != nil {
		t.endWithJob()
	}
	for _, news := range t.unheard {
		t.hear(news)
	}
	t.unheard = nil
}

// Withdraw gives up a proposed team. If the parent has failed, some ranks may have formed it all the same, and are told.
func (t *Team) Withdraw(parent *Team) {
	e := t.engine
	e.lock()
	defer e.unlock()
	if parent.failure.Kind == Failed && e.fault == nil {
		// A rank that has not proposed it yet ignores news of the team, so it must have heard of the parent by then.
		e.publish(nil, parent.failure, News{Kind: Failed, Team: t.id, Rank: e.Rank, Class: GaveUp, Text: fmt.Sprintf(
			"rank %d of the communicator that it was made from did not get it: %v", parent.Rank, parent.fault.Err)})
	}
	t.stop(NoPeer, ErrClosed)
}

// Err returns why the team has failed or is closed, or nil.
func (t *Team) Err() *Fault {
	select {
	case <-t.stopped:
	default:
		return nil
	}
	t.engine.lock()
	fault := t.faultOf("communicator")
	t.engine.unlock()
	return t.report(fault)
}

// Done returns a channel that is closed when Err stops being nil.
func (t *Team) Done() <-chan struct{} { return t.stopped }
