package recovery

import (
	"time"
)

// hasArrived reports whether a rank is known to be recovering.
func (a *agreement) hasArrived(rank int) bool {
	st, answered := a.statuses[rank]
	return rank == a.rank || answered && st.Leader != nobody
}

// isImpatient reports whether this rank, or one that it watches, has waited long enough. One that an agreement has brought here has no patience of its own.
func (a *agreement) isImpatient(waited time.Duration) bool {
	over := func(patience time.Duration) bool { return patience > 0 && waited >= patience }
	for rank, st := range a.statuses {
		if over(st.Patience) && a.hasArrived(rank) && !a.isGone(rank) {
			return true
		}
	}
	return over(a.Patience)
}

// watchBack watches the ranks that have turned to this one while its leader is absent, since they may be impatient.
func (a *agreement) watchBack(leader int) {
	if a.hasArrived(leader) {
		return
	}
	var ranks []int
	a.mu.Lock()
	for _, w := range a.watchers {
		if !w.Neighbour && w.Rank > a.rank && contains(a.members, w.Rank) {
			ranks = append(ranks, w.Rank)
		}
	}
	a.mu.Unlock()
	for _, rank := range ranks {
		a.startWatching(rank)
	}
}

// evict gives up on the ranks that have not arrived, if this one is the lowest that has. The others follow, since they watch it.
// Those that have arrived must be at least half, and a quorum, so a rank that is merely early evicts nobody and goes on waiting.
func (a *agreement) evict(alive []int) {
	var arrived, late []int
	sure := true
	for _, rank := range alive {
		if a.hasArrived(rank) {
			if len(arrived) == 0 && rank != a.rank {
				return
			}
			arrived = append(arrived, rank)
			continue
		}
		if rank < a.rank && !a.isWatched(rank) {
			return // watchAhead will come to it
		}
		a.startWatching(rank)
		_, answered := a.statuses[rank]
		sure, late = sure && (answered || time.Since(a.watched[rank]) >= suspectSilence), append(late, rank)
	}
	if sure && len(late) > 0 && len(arrived) >= len(late) && (a.Minority || isQuorum(arrived, a.unreached(arrived))) {
		a.drop(late)
		a.exclude(late)
	}
}
