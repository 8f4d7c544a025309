package comm

import (
	"slices"

	"github.com/tutti/tutti/internal/engine"
)

// A Group is an ordered set of a job's ranks, from which [Comm.Create] makes a communicator. It never changes, needs no
// freeing, and its methods involve no other rank. The zero value is the empty group.
type Group struct {
	job   *engine.Engine
	ranks []int // in the job
}

// Group returns the communicator's ranks.
func (c *Comm) Group() Group {
	if !c.usable() {
		return Group{}
	}
	g := Group{job: c.inner.Engine(), ranks: make([]int, c.Size())}
	for rank := range g.ranks {
		g.ranks[rank] = c.inner.JobRank(rank)
	}
	return g
}

// Size returns the number of members.
func (g Group) Size() int { return len(g.ranks) }

// Rank returns this rank's number in the group, or [NoRank] if it is not a member.
func (g Group) Rank() int {
	if g.job == nil {
		return NoRank
	}
	return g.find(g.job.Rank)
}

// Translate returns the number that a member has in another group, or [NoRank] if it is not in both.
func (g Group) Translate(rank int, to Group) int {
	if rank < 0 || rank >= g.Size() || !g.sameJob(to) {
		return NoRank
	}
	return to.find(g.ranks[rank])
}

func (g Group) find(jobRank int) int {
	if i := slices.Index(g.ranks, jobRank); i >= 0 {
		return i
	}
	return NoRank
}

// sameJob compares the jobs' tables of ranks, since the ranks of a Local job share that but not an engine.
func (g Group) sameJob(other Group) bool {
	return g.Size() == 0 || other.Size() == 0 || &g.job.Places[0] == &other.job.Places[0]
}

// A Likeness is how two groups compare.
type Likeness uint8

// The results of [Group.Compare].
const (
	Unequal   Likeness = iota // they have different members
	Similar                   // they have the same members, in another order
	Identical                 // they have the same members in the same order
)

// String returns "unequal", "similar" or "identical".
func (l Likeness) String() string {
	return map[Likeness]string{Unequal: "unequal", Similar: "similar", Identical: "identical"}[l]
}

// Compare says how alike two groups are.
func (g Group) Compare(other Group) Likeness {
	switch {
	case !g.sameJob(other) || g.Size() != other.Size() || len(g.filter(other.ranks, false)) > 0:
		return Unequal
	case slices.Equal(g.ranks, other.ranks):
		return Identical
	}
	return Similar
}

// filter returns the members that are, or are not, among some ranks of the job.
func (g Group) filter(jobRanks []int, among bool) []int {
	set := make(map[int]bool, len(jobRanks))
	for _, rank := range jobRanks {
		set[rank] = true
	}
	return slices.DeleteFunc(slices.Clone(g.ranks), func(rank int) bool { return set[rank] != among })
}

// Union returns g's members, followed by those that only other has. Like the other set operations, it fails only for
// groups of different jobs.
func (g Group) Union(other Group) (Group, error) {
	return g.combined(other, slices.Concat(g.ranks, other.filter(g.ranks, false)))
}

// Intersection returns those of g's members that other has too, in g's order.
func (g Group) Intersection(other Group) (Group, error) {
	return g.combined(other, g.filter(other.ranks, true))
}

// Difference returns those of g's members that other lacks, in g's order.
func (g Group) Difference(other Group) (Group, error) {
	return g.combined(other, g.filter(other.ranks, false))
}

func (g Group) combined(other Group, ranks []int) (Group, error) {
	if !g.sameJob(other) {
		return Group{}, invalid("group", "the groups belong to different jobs; combine those of one")
	}
	if g.Size() == 0 {
		g.job = other.job
	}
	return Group{g.job, ranks}, nil
}

// Include returns the members with these numbers, in that order. None may be given twice.
func (g Group) Include(ranks ...int) (Group, error) {
	picked, seen := Group{job: g.job}, make([]bool, g.Size())
	for _, rank := range ranks {
		switch {
		case rank < 0 || rank >= g.Size():
			return Group{}, g.errNoMember(rank)
		case seen[rank]:
			return Group{}, invalid("group", "rank %d is given twice; give each once", rank)
		}
		picked.ranks, seen[rank] = append(picked.ranks, g.ranks[rank]), true
	}
	return picked, nil
}

func (g Group) errNoMember(rank int) error {
	return invalid("group", "a group of %d has no rank %d; give ranks from 0 and below its size", g.Size(), rank)
}

// Exclude returns the group without the members with these numbers. None may be given twice.
func (g Group) Exclude(ranks ...int) (Group, error) { return g.without(g.Include(ranks...)) }

func (g Group) without(members Group, err error) (Group, error) {
	if err != nil {
		return Group{}, err
	}
	return g.Difference(members)
}

// A RankRange is the ranks First, First+Stride and so on, up to and including Last. Stride may be negative.
type RankRange struct {
	First, Last, Stride int
}

// IncludeRanges is [Group.Include] of the ranks of the ranges, in order.
func (g Group) IncludeRanges(ranges ...RankRange) (Group, error) {
	var ranks []int
	for _, r := range ranges {
		if r.Stride == 0 || r.Stride > 0 && r.Last < r.First || r.Stride < 0 && r.Last > r.First {
			return Group{}, invalid("group", "a stride of %d does not lead from %d to %d; give one that does", r.Stride, r.First, r.Last)
		}
		for rank := r.First; ; rank += r.Stride {
			if rank < 0 || rank >= g.Size() {
				return Group{}, g.errNoMember(rank)
			}
			ranks = append(ranks, rank)
			if (r.Last-rank)/r.Stride == 0 {
				break
			}
		}
	}
	return g.Include(ranks...)
}

// ExcludeRanges is [Group.Exclude] of the ranks of the ranges.
func (g Group) ExcludeRanges(ranges ...RankRange) (Group, error) {
	return g.without(g.IncludeRanges(ranges...))
}
