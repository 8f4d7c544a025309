package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/profile"
)

// These estimate the bytes that a summary takes for each thing that it holds, apart from its strings.
const (
	sectionBytes = 1024 // with one rank's accumulator
	callBytes    = 1024 // with its row in a table
	recordBytes  = 144
	peerBytes    = 56
	stringBytes  = 16
)

var errTooLarge = refusal(fmt.Sprintf("has too many regions, calls or pairs of ranks to sum up within the limit of %d GiB; "+
	"profile fewer ranks or regions", maxSummaryBytes>>30))

// A Summary is a profile, summed up. [Read] makes one, and it does not change after that.
type Summary struct {
	job        *profile.Job // its ranks have no regions, and one record for each call and size
	whole      *section
	regions    map[string]*section
	blame      blame
	memoryLeft int // in bytes; below 0, the profile is refused
}

func newSummary() *Summary {
	s := &Summary{job: &profile.Job{}, regions: map[string]*section{}, memoryLeft: maxSummaryBytes}
	s.whole = newSection("", &s.memoryLeft)
	return s
}

// add takes ranks in ascending order. Their peers must ascend too, and no amount may be negative.
func (s *Summary) add(r profile.Rank) error {
	whole := s.whole.begin()
	whole.ended, whole.lasted = true, nanoseconds(r.Wall)
	accumulators := map[string]*accumulator{}
	in := func(name string) *accumulator {
		if s.regions[name] == nil {
			s.regions[name] = newSection(name, &s.memoryLeft)
		}
		if accumulators[name] == nil {
			accumulators[name] = s.regions[name].begin()
		}
		return accumulators[name]
	}
	for _, region := range r.Regions {
		in(region.Name).visit(region)
		if s.memoryLeft < 0 {
			return errTooLarge
		}
	}
	for _, record := range r.Records {
		whole.record(record)
		for _, name := range enclosing(record.Region) {
			in(name).record(record)
			if s.memoryLeft < 0 {
				return errTooLarge
			}
		}
	}
	whole.end(r.Rank)
	for _, a := range accumulators {
		a.end(r.Rank)
	}
	s.keep(r)
	if s.memoryLeft < 0 {
		return errTooLarge
	}
	return nil
}

// keep holds on to what the charts, the blame and the overview need of a rank.
func (s *Summary) keep(r profile.Rank) {
	r.Records, r.Regions, r.Peers = byCallAndSize(r.Records), nil, slices.Clone(r.Peers)
	s.memoryLeft -= len(r.Host) + len(r.State) + len(r.Failure) + peerBytes*len(r.Peers)
	for _, record := range r.Records {
		s.memoryLeft -= recordBytes + len(record.Call)
	}
	if ranks := s.job.Ranks; len(ranks) > 0 && slices.Equal(r.Command, ranks[len(ranks)-1].Command) {
		r.Command = ranks[len(ranks)-1].Command
	} else {
		for _, word := range r.Command {
			s.memoryLeft -= stringBytes + len(word)
		}
	}
	s.job.Ranks = append(s.job.Ranks, r)
}

func byCallAndSize(records []profile.Record) []profile.Record {
	var sums []profile.Record
	places := map[profile.Key]int{}
	for _, r := range records {
		key := profile.Key{Call: r.Call, Size: r.Size, Merged: r.Merged}
		i, known := places[key]
		if !known {
			i, sums = len(sums), append(sums, profile.Record{Key: key})
			places[key] = i
		}
		sum := &sums[i]
		sum.Count, sum.Failed, sum.Time = addCounts(sum.Count, r.Count), addCounts(sum.Failed, r.Failed), addCounts(sum.Time, r.Time)
	}
	return slices.Clone(sums) // with no spare capacity
}

// finish takes the size of the job, which must exceed every rank and peer.
func (s *Summary) finish(size int) {
	s.job.Size = size
	s.blame = assignBlame(s.job)
}

// regionsInOrder returns them by name, each followed by those within it.
func (s *Summary) regionsInOrder() []*section {
	return slices.SortedFunc(maps.Values(s.regions), func(a, b *section) int {
		return cmp.Or(cmp.Compare(strings.ReplaceAll(a.name, "/", "\x00"), strings.ReplaceAll(b.name, "/", "\x00")), cmp.Compare(a.name, b.name))
	})
}
