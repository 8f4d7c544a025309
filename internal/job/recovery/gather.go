package recovery

import (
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
			if leader != a.rank {
				a.watchAhead(alive)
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
		a.update(func() { a.status.Leader, a.status.Attempt = leader, attempt })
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
func (a *agreement) watchAhead(alive []int) {
	for _, rank := range alive {
		if _, answers := a.statuses[rank]; answers || rank == a.rank {
			return
		}
		if !a.watched[rank] {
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
