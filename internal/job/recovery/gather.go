package recovery

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/base/ranklist"
)

// tick paces what is too costly to do at every piece of news.
const tick = 50 * time.Millisecond

// graceTicks is how long survivors with no quorum wait to see exits, which can trail the closing of a rank's port.
const graceTicks = int(time.Second / tick)

// gather asks for a job, and waits until there is a plan for one.
func (m *meeting) gather() (plan, error) {
	m.tickets++
	ticks, began, patience := time.Tick(tick), time.Now(), m.Stall
	grace := graceTicks
	for {
		alive := ranksExcept(len(m.addrs), m.gone)
		leader := alive[0]
		m.follow(leader)
		awaited := m.awaited(alive)
		if err := m.interruption(); err != nil {
			if m.life.Err() == nil {
				err = fmt.Errorf("%w while waiting for %s to join the recovery", err, m.name(awaited))
			}
			return plan{}, err
		}

		if leader == m.rank {
			for _, rank := range alive[1:] {
				m.startWatching(rank)
			}
			if len(awaited) == 0 {
				unreached := m.unreached(alive)
				if m.Minority || isQuorum(alive, unreached) {
					return m.host(alive)
				}
				if grace <= 0 {
					m.invite(alive, plan{Unreached: unreached})
					return plan{}, m.noQuorum(unreached)
				}
			}
		} else {
			m.startWatching(leader)
			if p, ok := m.invitationFrom(leader); ok {
				return p, nil
			}
		}

		select {
		case n := <-m.news:
			m.absorb(n)
		case <-m.ctx.Done():
		case <-ticks:
			if leader != m.rank {
				m.watchAhead(alive)
			} else if !slices.Equal(awaited, m.status.Awaited) {
				m.update(func() { m.status.Awaited = awaited })
			}
			if len(awaited) == 0 {
				grace--
			}
			if waited := time.Since(began); patience > 0 && waited >= patience {
				m.log.Warn("recovery is waiting for ranks that are alive or not yet given up",
					zap.String("absent", m.name(awaited)), zap.Duration("waited", waited.Round(time.Second)))
				patience = 2 * waited
			}
		}
	}
}

// follow asks a leader for a job once it has answered, or it might count on a rank that it cannot invite.
func (m *meeting) follow(leader int) {
	var ticket uint64
	if _, answered := m.heard[leader]; answered {
		ticket = m.tickets
	}
	if leader != m.status.Follows || ticket != m.status.Ticket {
		m.update(func() { m.status.Follows, m.status.Ticket = leader, ticket })
	}
}

// awaited returns the ranks that keep this one waiting.
func (m *meeting) awaited(alive []int) []int {
	if leader := alive[0]; leader != m.rank {
		if theirs := m.heard[leader].Awaited; len(theirs) > 0 {
			return theirs
		}
		return alive[:1]
	}
	return slices.DeleteFunc(slices.Clone(alive[1:]), func(rank int) bool {
		st := m.heard[rank]
		return st.Follows == m.rank && st.Ticket > m.invited[rank]
	})
}

// watchAhead watches one more rank while none answers, so that a silent host costs one wait and not one for each rank.
func (m *meeting) watchAhead(alive []int) {
	for _, rank := range alive {
		if _, answers := m.heard[rank]; answers || rank == m.rank {
			return
		}
		if !m.watched[rank] {
			m.startWatching(rank)
			return
		}
	}
}

// name lists other ranks by the numbers that the caller knows.
func (m *meeting) name(ranks []int) string {
	others := slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == m.rank })
	if numbers := renumber(others, m.members); len(numbers) > 0 {
		return ranklist.Format(numbers)
	}
	return "the other ranks"
}
