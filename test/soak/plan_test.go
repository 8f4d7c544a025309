//go:build linux

package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A fault is what happens to a job's victim.
type fault string

const (
	kill      fault = "kill"
	stop      fault = "stop"  // for good
	pause     fault = "pause" // which must harm nothing
	cancel    fault = "cancel"
	deadline  fault = "deadline"
	partition fault = "partition" // of the two hosts, with no victim
)

// Consecutive seeds take these in turn, so that a short run has them all.
var faults = []fault{kill, stop, partition, cancel, kill, pause, partition, deadline, kill}

const nobody = -1

// A plan is all that is decided about a job. Its ranks get it too.
type plan struct {
	Seed       uint64
	Ranks      int
	Transport  string
	TLS        bool // within a host too
	Compresses bool
	SelfHosted bool // the service is in rank 0
	Threads    int
	Silence    time.Duration
	Remote     []int // the ranks on a second host
	Throttled  bool  // the line to that is so slow that links get more connections

	Fault         fault
	Victim        int
	After, Paused time.Duration
	Shrinks       bool
	Rejoins       bool          // the victim shrinks too
	Second        int           // a rank that is killed during the recovery, or nobody
	SecondAfter   time.Duration // the first error
	Blockage      blockage
	Heals         bool // once the winners have exited, and only then do the others shrink

	Timeout time.Duration // for the whole job
	Defect  defect
}

func planFor(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	// upTo favours short times, which land amid the making of links and the first steps of a recovery.
	upTo := func(most time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(most) >> random.IntN(6)))
	}
	p := plan{
		Seed: seed, Ranks: 2 + random.IntN(4), SelfHosted: random.IntN(2) == 0, Threads: 1 + random.IntN(2),
		Silence: time.Minute, Fault: faults[seed%uint64(len(faults))], After: upTo(300 * time.Millisecond),
		Second: nobody, Timeout: 40 * time.Second,
	}
	p.Transport, p.TLS = []string{"shm", "tcp", "tcp", "mux"}[seed%4], seed%4 == 2
	p.Compresses = p.Transport != "shm" && seed%3 == 0
	p.Victim = random.IntN(p.Ranks)
	if p.Fault == partition || p.Fault != stop && p.Transport != "mux" && random.IntN(3) == 0 {
		p.Remote = slices.Sorted(slices.Values(random.Perm(p.Ranks)[:1+random.IntN(p.Ranks-1)]))
		p.Transport, p.Throttled = "tcp", seed%5 < 2
		if seed%4 == 0 {
			p.Transport = "shm,tcp"
		}
	}
	switch p.Fault {
	case partition:
		p.Silence, p.Victim, p.Shrinks = time.Second, nobody, true
		p.Blockage, p.Heals = blockages[random.IntN(len(blockages))], random.IntN(3) == 0
		// A death must not tip the balance, since whether the other side sees it is a matter of timing.
		if second := random.IntN(2 * p.Ranks); second < p.Ranks && (p.loses(second) || 2*len(p.side(second)) > p.Ranks+1) {
			p.Second, p.SecondAfter = second, upTo(2*time.Second)
		}
		return p
	case stop:
		p.Silence = time.Duration(1+random.IntN(2)) * 500 * time.Millisecond
	case pause:
		p.Silence, p.Paused = 2*time.Second, upTo(400*time.Millisecond)
		return p
	}
	p.Shrinks = random.IntN(2) == 0
	p.Rejoins = p.Shrinks && p.endsContext() && random.IntN(2) == 0
	if p.Shrinks && p.Ranks > 2 && random.IntN(2) == 0 {
		p.Second, p.SecondAfter = (p.Victim+1+random.IntN(p.Ranks-1))%p.Ranks, upTo(100*time.Millisecond)
	}
	return p
}

func (p plan) endsContext() bool { return p.Fault == cancel || p.Fault == deadline }

func (p plan) host(rank int) int {
	if slices.Contains(p.Remote, rank) {
		return 1
	}
	return 0
}

// side returns the ranks on the host of one.
func (p plan) side(rank int) (ranks []int) {
	for other := range p.Ranks {
		if p.host(other) == p.host(rank) {
			ranks = append(ranks, other)
		}
	}
	return ranks
}

// loses reports whether a rank is on the side of a partition that must not go on.
func (p plan) loses(rank int) bool {
	side := p.side(rank)
	return p.Fault == partition && (2*len(side) < p.Ranks || 2*len(side) == p.Ranks && side[0] != 0)
}

// dies reports whether a rank's process does not end by itself.
func (p plan) dies(rank int) bool {
	return rank == p.Second || rank == p.Victim && (p.Fault == kill || p.Fault == stop)
}

// finishers returns the ranks that end their work together, with no error.
func (p plan) finishers() (ranks []int) {
	for rank := range p.Ranks {
		if p.Fault == pause || p.Shrinks && rank != p.Second && (rank != p.Victim || p.Rejoins) && !p.loses(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (p plan) links() string {
	links := p.Transport
	if p.TLS {
		links = "tls"
	}
	if p.Remote != nil {
		links += " on two hosts"
	}
	if p.Throttled {
		links += ", throttled"
	}
	return links
}

// kind is the plan's row in the summary.
func (p plan) kind() string {
	switch {
	case p.Heals:
		return fmt.Sprintf("%s (%s), heal, shrink", p.Fault, p.Blockage)
	case p.Fault == partition:
		return fmt.Sprintf("%s (%s), shrink", p.Fault, p.Blockage)
	case p.Second != nobody:
		return fmt.Sprint(p.Fault, ", shrink, kill")
	case p.Shrinks:
		return fmt.Sprint(p.Fault, ", shrink")
	}
	return string(p.Fault)
}
