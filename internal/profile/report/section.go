package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tutti/tutti/internal/profile"
)

// maxDepth bounds the work on a name that is all slashes. A deeper region is counted in only that many of its outermost parents.
const maxDepth = 32

// A spread holds the total, the least and the most of a time over ranks.
type spread struct {
	ranks               int
	total, least, most  nanoseconds
	leastRank, mostRank int
}

func (s *spread) add(rank int, t nanoseconds) {
	if s.ranks == 0 || t < s.least {
		s.least, s.leastRank = t, rank
	}
	if s.ranks == 0 || t > s.most {
		s.most, s.mostRank = t, rank
	}
	s.ranks++
	s.total += t
}

func (s spread) mean() nanoseconds { return s.total / nanoseconds(max(s.ranks, 1)) }

// imbalance is the share of the longest time that an even spread over so many ranks would save.
func (s spread) imbalance(ranks int) string {
	return percent(max(s.most-s.total/nanoseconds(max(ranks, 1)), 0), s.most)
}

// A callTotal sums up the calls of one name.
type callTotal struct {
	name          string
	count, failed int64
	bytes         byteCount
	time          spread
	classes       classSet
	algorithms    map[string]int64 // the calls that used each
}

func (c *callTotal) algorithmsByUse() []string {
	return slices.SortedFunc(maps.Keys(c.algorithms), func(a, b string) int {
		return cmp.Or(cmp.Compare(c.algorithms[b], c.algorithms[a]), cmp.Compare(a, b))
	})
}

// A section sums up the whole job or a region, over the ranks that were in it.
type section struct {
	name          string
	visits        int64
	communication spread
	wall, rest    spread // only of ranks on which it has ended
	calls         map[string]*callTotal
	memoryLeft    *int // the summary's count, which all sections draw on
}

func newSection(name string, memoryLeft *int) *section {
	*memoryLeft -= sectionBytes + len(name)
	return &section{name: name, calls: map[string]*callTotal{}, memoryLeft: memoryLeft}
}

func (s *section) ranks() int   { return s.communication.ranks }
func (s *section) unended() int { return s.ranks() - s.wall.ranks }

// shareOfWall is unknown if the region never ended on some rank, since part then includes time that the wall time lacks.
func (s *section) shareOfWall(part nanoseconds) string {
	if s.unended() > 0 {
		return "-"
	}
	return percent(part, s.wall.total)
}

func (s *section) callsByTime() []*callTotal {
	return slices.SortedFunc(maps.Values(s.calls), func(a, b *callTotal) int {
		return cmp.Or(cmp.Compare(b.time.total, a.time.total), cmp.Compare(a.name, b.name))
	})
}

// An accumulator adds one rank's records to a section. It is made by begin, and its totals are added by end.
type accumulator struct {
	*section
	ended    bool
	lasted   nanoseconds
	timeFrom map[*callTotal]nanoseconds
}

func (s *section) begin() *accumulator {
	return &accumulator{section: s, timeFrom: map[*callTotal]nanoseconds{}}
}

func (s *accumulator) visit(r profile.Region) {
	s.visits, s.ended, s.lasted = addCounts(s.visits, r.Count), s.ended || r.Count > 0, s.lasted+nanoseconds(r.Time)
}

func (s *accumulator) record(r profile.Record) {
	call := s.calls[r.Call]
	if call == nil {
		call = &callTotal{name: r.Call, algorithms: map[string]int64{}}
		s.calls[r.Call] = call
		*s.memoryLeft -= callBytes + len(r.Call)
	}
	if r.Algorithm != "" {
		uses, known := call.algorithms[r.Algorithm]
		if !known {
			*s.memoryLeft -= 4*stringBytes + len(r.Algorithm)
		}
		call.algorithms[r.Algorithm] = addCounts(uses, r.Count)
	}
	call.count, call.failed = addCounts(call.count, r.Count), addCounts(call.failed, r.Failed)
	call.bytes += byteCount(r.Bytes)
	call.classes[classOf(r.Key)] = true
	s.timeFrom[call] += nanoseconds(r.Time)
}

func (s *accumulator) end(rank int) {
	var inCalls nanoseconds
	for call, t := range s.timeFrom {
		call.time.add(rank, t)
		inCalls += t
	}
	s.communication.add(rank, inCalls)
	if s.ended {
		s.wall.add(rank, s.lasted)
		s.rest.add(rank, max(s.lasted-inCalls, 0))
	}
}

// enclosing returns the regions that contain one, from the outermost, and then that one.
func enclosing(region string) (names []string) {
	for i := 1; i < len(region) && len(names) < maxDepth; i++ {
		if region[i] == '/' {
			names = append(names, region[:i])
		}
	}
	if region != "" {
		names = append(names, region)
	}
	return names
}
