package recovery

import (
	"errors"
	"fmt"
	"slices"
)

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
