package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/ranklist"
	"github.com/tutti/tutti/internal/profile"
)

// Limits that keep the top of a report short.
const (
	maxFailures       = 3
	maxHosts          = 8
	maxHostColumns    = 32
	maxCommandColumns = 400
	maxFailureColumns = 1000
)

// A fact is a line about the whole job. Like every string that is ready to show, its value is printable.
type fact struct{ Label, Value string }

func (s *Summary) facts() []fact {
	ranks := fact{"ranks", strconv.Itoa(s.job.Size)}
	if len(s.job.Ranks) == 0 {
		return []fact{ranks}
	}
	first := slices.MinFunc(s.job.Ranks, func(a, b profile.Rank) int { return a.Start.Compare(b.Start) })
	return []fact{
		{"command", s.command()},
		{"hosts", s.hosts()},
		{"start", first.Start.Format(time.DateTime + " -07:00")},
		ranks,
		{"wall time", s.whole.wall.most.String()},
		{"communication", s.whole.shareOfWall(s.whole.communication.total) + " of the time of all ranks"},
	}
}

func (s *Summary) command() string {
	command := s.job.Ranks[0].Command
	words := slices.Clone(command)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \"'") {
			words[i] = strconv.Quote(word)
		}
	}
	text := clip(printable(strings.Join(words, " ")), maxCommandColumns)
	// The launcher gives the program another path on each host.
	arguments := func(command []string) []string { return command[min(1, len(command)):] }
	if slices.ContainsFunc(s.job.Ranks, func(r profile.Rank) bool { return !slices.Equal(arguments(r.Command), arguments(command)) }) {
		text += " (some ranks have other arguments)"
	}
	return text
}

func (s *Summary) hosts() string {
	var names []string
	ranksOn := map[string]int{}
	for _, r := range s.job.Ranks {
		ranksOn[r.Host]++
		if ranksOn[r.Host] == 1 && len(names) < maxHosts {
			names = append(names, r.Host)
		}
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%s)", clip(printable(name), 2*maxHostColumns), plural(ranksOn[name], "rank"))
	}
	if more := len(ranksOn) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}

// entryOf returns the zero value for a rank that is missing.
func (s *Summary) entryOf(rank int) profile.Rank {
	if i, found := slices.BinarySearchFunc(s.job.Ranks, rank, func(r profile.Rank, rank int) int { return cmp.Compare(r.Rank, rank) }); found {
		return s.job.Ranks[i]
	}
	return profile.Rank{}
}

func (s *Summary) hostOf(rank int) string {
	return clip(printable(cmp.Or(s.entryOf(rank).Host, "host unknown")), maxHostColumns)
}

func isPartial(r profile.Rank) bool { return r.State != profile.Failed && r.State != profile.Closed }

// verdict says whom the others wait for.
func (s *Summary) verdict() string {
	rank, standsOut := s.blame.culprit(s.whole.wall.most)
	switch {
	case standsOut:
		caused := s.blame.caused[rank]
		return fmt.Sprintf("The others wait most for rank %d (%s): %s, %s of all waiting.", rank, s.hostOf(rank), caused, percent(caused, s.blame.waiting))
	case s.blame.waiting == 0:
		return "No rank stands out: none waited for another."
	}
	return fmt.Sprintf("No rank stands out as the one that the others wait for. They waited %s in all.", s.blame.waiting)
}

// warnings say how the job failed, and what the profile lacks.
func (s *Summary) warnings() []string {
	var partial, missing []int
	var failures []string
	failedWith, present := map[string][]int{}, make([]bool, s.job.Size)
	for _, r := range s.job.Ranks {
		present[r.Rank] = true
		if r.State == profile.Failed || r.Failure != "" {
			failedWith[r.Failure] = append(failedWith[r.Failure], r.Rank)
			if len(failedWith[r.Failure]) == 1 {
				failures = append(failures, r.Failure)
			}
		}
		if isPartial(r) {
			partial = append(partial, r.Rank)
		}
	}
	for rank := range s.job.Size {
		if !present[rank] {
			missing = append(missing, rank)
		}
	}

	var lines []string
	switch {
	case len(failures) > 0:
		lines = append(lines, "THE JOB FAILED. The figures cover what each rank did until then.")
	case len(partial)+len(missing) > 0:
		lines = append(lines, "THE PROFILE IS INCOMPLETE. The job failed or is still running, or some ranks did not call Close.")
	}
	for _, failure := range failures[:min(len(failures), maxFailures)] {
		lines = append(lines, fmt.Sprintf("On %s: %s", ranklist.Format(failedWith[failure]), clip(printable(cmp.Or(failure, "no reason given")), maxFailureColumns)))
	}
	if more := len(failures) - maxFailures; more > 0 {
		lines = append(lines, fmt.Sprintf("The profile has %s.", plural(more, "more failure")))
	}
	if len(partial) > 0 {
		lines = append(lines, "Partial, up to the last word from each: "+ranklist.Format(partial)+".")
	}
	if len(missing) > 0 {
		lines = append(lines, "Missing, and left out of all figures: "+ranklist.Format(missing)+".")
	}
	return lines
}

// notes explain figures that would otherwise mislead.
func (s *Summary) notes() (lines []string) {
	var failed, merged int64
	overlap := false
	for _, r := range s.job.Ranks {
		var inCalls nanoseconds
		for _, record := range r.Records {
			failed, inCalls = addCounts(failed, record.Failed), inCalls+nanoseconds(record.Time)
			if record.Merged {
				merged = addCounts(merged, record.Count)
			}
		}
		overlap = overlap || inCalls > nanoseconds(r.Wall)
	}
	if rank, standsOut := s.blame.culprit(s.whole.wall.most); standsOut && isPartial(s.entryOf(rank)) {
		lines = append(lines, "The one that the others wait for has no full entry. Its own waiting is undercounted, so the cause may lie beyond it.")
	}
	if failed > 0 {
		lines = append(lines, plural(failed, "call")+" failed. Such calls count, with their time and no bytes.")
	}
	if merged > 0 {
		lines = append(lines, plural(merged, "call")+" came when a rank had no room for more records. Such calls have no region, algorithm or size.")
	}
	if overlap {
		lines = append(lines, "Goroutines were in calls at the same time, so communication can exceed the wall time.")
	}
	return lines
}
