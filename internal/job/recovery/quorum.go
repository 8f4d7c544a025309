package recovery

import (
	"errors"
	"fmt"
	"slices"
)

// A plan needs a quorum of the leader's generation: its members must outnumber the ranks that might go on without them,
// or equal those and have the lowest rank. Of two plans with no member in common, each counts all of the other's against
// it, so at most one has a quorum. Plans that share a member are nested, since a rank never takes back one that a plan
// of its own has left out. So it does not matter that ranks may be in different generations.
//
// Two kinds of rank cannot go on without a member, and so do not count: one that the member has seen exit (see
// neighbours.go), and one on the member's host (see dismissal.go).

// ErrNoQuorum means that ranks which this one cannot reach may be going on without it.
var ErrNoQuorum = errors.New("the survivors have no quorum")

// unreached returns the ranks that count against a job of members, which all follow this rank.
func (m *meeting) unreached(members []int) []int {
	exited, hosts := map[int]bool{}, map[int]bool{}
	for _, member := range members {
		st := m.heard[member]
		if member == m.rank {
			st, _ = m.statusFor(member)
		}
		for _, rank := range st.Exited {
			exited[rank] = true
		}
		hosts[m.hosts[member]] = true
	}
	return slices.DeleteFunc(slices.Clone(m.members), func(rank int) bool { return exited[rank] || hosts[m.hosts[rank]] })
}

func isQuorum(members, unreached []int) bool {
	return len(members) > len(unreached) || len(members) == len(unreached) && members[0] < unreached[0]
}

func (m *meeting) noQuorum(unreached []int) error {
	return fmt.Errorf("%w: they cannot reach %s, which may be going on without them", ErrNoQuorum, m.name(unreached))
}
