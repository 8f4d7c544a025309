package recovery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
)

// tick paces what is too costly to do at every report.
const tick = 50 * time.Millisecond

// graceTicks is how long survivors with no quorum wait for more exits. An exit may be seen only after the rank's port has closed.
const graceTicks = int(time.Second / tick)

// gather starts an attempt, and waits until there is a view for it.
func (a *agreement) gather() (view, error) {
	a.attempts++
	ticks, began, warnAfter := time.Tick(tick), time.Now(), a.Stall
	grace := graceTicks
	for {
		alive := ranksExcept(len(a.addrs), a.gone)
		leader := alive[0]
		a.follow(leader)
		awaited := a.awaited(alive)
		if err := a.interruption(); err != nil {
			if a.life.Err() == nil {
				err = fmt.Errorf("%w while waiting for %s to join the recovery", err, a.name(awaited))
			}
			return view{}, err
		}

		if leader == a.rank {
			for _, rank := range alive[1:] {
				a.startWatching(rank)
			}
			if len(awaited) == 0 {
				unreached := a.unreached(alive)
				if a.Minority || isQuorum(alive, unreached) {
					return a.host(alive)
				}
				if grace <= 0 {
					a.invite(alive, view{Unreached: unreached})
					return view{}, a.noQuorum(unreached)
				}
			}
		} else {
			a.startWatching(leader)
			if v, ok := a.invitationFrom(leader); ok {
				return v, nil
			}
		}

		select {
		case r := <-a.reports:
			a.absorb(r)
		case <-a.ctx.Done():
		case <-ticks:
			late := a.isImpatient(time.Since(began))
			if late {
				a.evict(alive)
			}
			if leader != a.rank {
				a.watchAhead(alive, late)
				a.watchBack(leader)
			} else if !slices.Equal(awaited, a.status.Awaited) {
				a.update(func() { a.status.Awaited = awaited })
			}
			if len(awaited) == 0 {
				grace--
			}
			if waited := time.Since(began); warnAfter > 0 && waited >= warnAfter {
				a.log.Warn("recovery is waiting for ranks that are alive or not yet given up",
					zap.String("absent", a.name(awaited)), zap.Duration("waited", waited.Round(time.Second)))
				warnAfter = 2 * waited
			}
		}
	}
}

// follow publishes the leader, and the attempt only once that leader has answered. Otherwise the leader might count on
// a rank that its invitation cannot reach.
func (a *agreement) follow(leader int) {
	var attempt uint64
	if _, answered := a.statuses[leader]; answered {
		attempt = a.attempts
	}
	if leader != a.status.Leader || attempt != a.status.Attempt {
		a.update(func() { a.status.Leader, a.status.Attempt, a.status.Patience = leader, attempt, a.Patience })
	}
}

// awaited returns the ranks that keep this one waiting.
func (a *agreement) awaited(alive []int) []int {
	if leader := alive[0]; leader != a.rank {
		if theirs := a.statuses[leader].Awaited; len(theirs) > 0 {
			return theirs
		}
		return alive[:1]
	}
	return slices.DeleteFunc(slices.Clone(alive[1:]), func(rank int) bool {
		st := a.statuses[rank]
		return st.Leader == a.rank && st.Attempt > a.invited[rank]
	})
}

// watchAhead watches one more rank while none answers, so that a silent host costs one wait and not one for each rank.
// Once ranks are late, it looks for the lowest that is not, which will evict them.
func (a *agreement) watchAhead(alive []int, late bool) {
	for _, rank := range alive {
		if _, answers := a.statuses[rank]; answers && !late || a.hasArrived(rank) {
			return
		}
		if !a.isWatched(rank) {
			a.startWatching(rank)
			return
		}
	}
}

// name lists other ranks by the numbers that the caller knows.
func (a *agreement) name(ranks []int) string {
	others := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == a.rank })
	if numbers := renumber(others, a.members); len(numbers) > 0 {
		return ranklist.Format(numbers)
	}
	return "the other ranks"
}

// A view needs a quorum of the leader's generation: its members must outnumber the ranks that might go on without them,
// or equal those and have the lowest rank. Of two views with no member in common, each counts all of the other's against
// it, so at most one has a quorum. Views that share a member are nested, since a rank never readmits one that it has
// excluded. So it does not matter that ranks may be in different generations.
//
// Two kinds of rank cannot go on without a member, and so do not count: one that the member has seen exit (see
// neighbours.go), and one on the member's host (see fence.go).

// ErrNoQuorum means that ranks which this one cannot reach may be going on without it.
var ErrNoQuorum = errors.New("the survivors have no quorum")

// unreached returns the ranks that count against a job of members, which all follow this rank.
func (a *agreement) unreached(members []int) []int {
	exited, hosts := map[int]bool{}, map[int]bool{}
	for _, member := range members {
		st := a.statuses[member]
		if member == a.rank {
			st, _ = a.statusFor(member)
		}
		for _, rank := range st.Exited {
			exited[rank] = true
		}
		hosts[a.hosts[member]] = true
	}
	return slices.DeleteFunc(slices.Clone(a.members), func(rank int) bool { return exited[rank] || hosts[a.hosts[rank]] })
}

func isQuorum(members, unreached []int) bool {
	return len(members) > len(unreached) || len(members) == len(unreached) && members[0] < unreached[0]
}

func (a *agreement) noQuorum(unreached []int) error {
	return fmt.Errorf("%w: they cannot reach %s, which may be going on without them", ErrNoQuorum, a.name(unreached))
}
