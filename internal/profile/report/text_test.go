package report

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/profile"
)

const ms = time.Millisecond

func record(call, kind, region, algorithm string, count, size int64, t time.Duration) profile.Record {
	return profile.Record{
		Key:   profile.Key{Call: call, Kind: kind, Region: region, Algorithm: algorithm, Peer: profile.NoPeer, Size: size},
		Count: count, Bytes: count * size, Time: t,
	}
}

// smallJob has figures that are easy to check by hand.
func smallJob() *profile.Job {
	start, command := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC), []string{"./solve", "--name", "a b"}
	return &profile.Job{Format: profile.Format, Version: 1, Size: 2, Ranks: []profile.Rank{{
		Rank: 0, Host: "left", Command: command, Start: start.Add(time.Second), Wall: 1000 * ms, State: profile.Closed,
		Records: []profile.Record{
			record("send", "send", "step/halo", "", 10, 1024, 100*ms),
			record("allreduce", "collective", "step", "doubling", 1000, 8, 400*ms),
			record("allreduce", "collective", "", "ring", 1, 1<<20, 100*ms),
		},
		Regions: []profile.Region{{Name: "step", Count: 10, Time: 800 * ms}, {Name: "step/halo", Count: 10, Time: 200 * ms}},
		Peers:   []profile.Peer{{Rank: 1, Sent: 10, SentBytes: 10240, LinkBytes: 2_000_000, Waited: 500 * ms}},
	}, {
		Rank: 1, Host: "right", Command: command, Start: start, Wall: 2000 * ms, State: profile.Closed,
		Records: []profile.Record{
			record("receive", "receive", "step/halo", "", 10, 1024, 50*ms),
			record("allreduce", "collective", "step", "doubling", 1000, 8, 50*ms),
			record("allreduce", "collective", "", "ring", 1, 1<<20, 50*ms),
		},
		Regions: []profile.Region{{Name: "step", Count: 10, Time: 1200 * ms}},
		Peers:   []profile.Peer{{Rank: 0, Received: 10, ReceivedBytes: 10240, LinkBytes: 1_000_000}},
	}}}
}

// jobNamed has name for every string.
func jobNamed(name string) *profile.Job {
	job := smallJob()
	for i := range job.Ranks {
		r := &job.Ranks[i]
		r.Host, r.Command, r.State, r.Failure = name, []string{name}, profile.Failed, name
		r.Records = append(r.Records, record(name, name, name, name, 1, 8, ms))
	}
	return job
}

func extremeJob() *profile.Job {
	const most = math.MaxInt64
	job := jobNamed(strings.Repeat("語", 40))
	for i := range job.Ranks {
		r := &job.Ranks[i]
		huge := record("sparse reducescatter", "send", "", "a", most, 1, most)
		started := huge
		started.Nonblocking, started.Size = true, most
		r.Wall, r.Records, r.Peers[0].Waited, r.Peers[0].LinkBytes = time.Duration(i), append(r.Records, huge, started), most, most
	}
	return job
}

func summaryOf(t *testing.T, job *profile.Job) *Summary {
	s := newSummary()
	for _, r := range job.Ranks {
		require.NoError(t, s.add(r))
	}
	s.finish(job.Size)
	return s
}

// textOf also checks what must hold of any text.
func textOf(t *testing.T, s *Summary) string {
	var out strings.Builder
	require.NoError(t, s.WriteText(&out))
	for line := range strings.SplitSeq(out.String(), "\n") {
		require.LessOrEqual(t, columnsOf(line), 120, line)
		require.False(t, strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }), "%q", line)
	}
	return out.String()
}

func TestText(t *testing.T) {
	assert.Equal(t, `command        ./solve --name "a b"
hosts          left (1 rank), right (1 rank)
start          2026-03-04 05:06:07 +00:00
ranks          2
wall time      2 s
communication  25.0% of the time of all ranks

The others wait most for rank 1 (right): 500 ms, 100.0% of all waiting.

time            total    mean   least  on rank    most  on rank  imbalance
wall              3 s   1.5 s     1 s        0     2 s        1      25.0%
communication  750 ms  375 ms  150 ms        1  600 ms        0      37.5%
the rest       2.25 s  1.12 s  400 ms        0  1.85 s        1      39.2%

call       count     bytes    time  of comm  of wall  imbalance  class        algorithms
allreduce   2002  2.02 MiB  600 ms    80.0%    20.0%      40.0%  fully sync   doubling ring
send          10    10 KiB  100 ms    13.3%     3.3%      50.0%  partly sync
receive       10    10 KiB   50 ms     6.7%     1.7%      50.0%  partly sync

------------------------------------------------------------------------------------------------------------------------
region step: 2 ranks, 20 visits, 30.0% in communication

time            total    mean   least  on rank    most  on rank  imbalance
wall              2 s     1 s  800 ms        0   1.2 s        1      16.7%
communication  600 ms  300 ms  100 ms        1  500 ms        0      40.0%
the rest        1.4 s  700 ms  300 ms        0   1.1 s        1      36.4%

call       count     bytes    time  of comm  of wall  imbalance  class        algorithms
allreduce   2000  15.6 KiB  450 ms    75.0%    22.5%      43.8%  fully sync   doubling
send          10    10 KiB  100 ms    16.7%     5.0%      50.0%  partly sync
receive       10    10 KiB   50 ms     8.3%     2.5%      50.0%  partly sync

------------------------------------------------------------------------------------------------------------------------
region step/halo: 2 ranks, 10 visits, never ended on 1 rank, and has no time of its own there

time            total    mean   least  on rank    most  on rank  imbalance
wall           200 ms  200 ms  200 ms        0  200 ms        0       0.0%
communication  150 ms   75 ms   50 ms        1  100 ms        0      25.0%
the rest       100 ms  100 ms  100 ms        0  100 ms        0       0.0%

call     count   bytes    time  of comm  of wall  imbalance  class        algorithms
send        10  10 KiB  100 ms    66.7%        -      50.0%  partly sync
receive     10  10 KiB   50 ms    33.3%        -      50.0%  partly sync
`, textOf(t, summaryOf(t, smallJob())))
}

func TestFailureComesFirst(t *testing.T) {
	job := jobWaiting(make([]map[int]float64, 7)...)
	job.Ranks = slices.Delete(job.Ranks, 4, 6)
	job.Ranks[2].State = profile.Running
	assert.True(t, strings.HasPrefix(textOf(t, summaryOf(t, job)), "THE PROFILE IS INCOMPLETE."))
	for _, rank := range []int{0, 1} {
		job.Ranks[rank].State, job.Ranks[rank].Failure = profile.Failed, "peer 2 was lost"
	}
	top, _, _ := strings.Cut(textOf(t, summaryOf(t, job)), "\n\n")
	assert.Equal(t, `THE JOB FAILED. The figures cover what each rank did until then.
On ranks 0, 1: peer 2 was lost
Partial, up to the last word from each: rank 2.
Missing, and left out of all figures: ranks 4, 5.`, top)

	job.Ranks = nil
	assert.Contains(t, textOf(t, summaryOf(t, job)), "figures: ranks 0-6.")
}

func TestNotes(t *testing.T) {
	job := smallJob()
	r := &job.Ranks[0]
	r.Wall, r.Records[0].Failed, r.Records[2].Merged, r.Command = 100*ms, 3, true, []string{"./solve"}
	text := textOf(t, summaryOf(t, job))
	for _, note := range []string{"3 calls failed", "1 call came when", "can exceed the wall time", "some ranks have other arguments"} {
		assert.Contains(t, text, note)
	}
	assert.Regexp(t, `the rest +1.85 s +925 ms +0 +0 `, text)
}

func TestStringsCannotSteerATerminal(t *testing.T) {
	text := textOf(t, summaryOf(t, jobNamed("\x1b[2J\r\n\u009b\u202e")))
	assert.Contains(t, text, `region \x1b[2J\r\n\u009b\u202e: `)
}

func TestLongNamesAndHugeNumbersFit(t *testing.T) {
	assert.Contains(t, textOf(t, summaryOf(t, extremeJob())), "sparse reducescatter  9223372036854775807 ")
	assert.Equal(t, maxDepth+3, strings.Count(textOf(t, summaryOf(t, jobNamed(strings.Repeat("a/", 2000)))), "\nregion "))
	job := smallJob()
	job.Ranks[0].Records[0].Algorithm = "pipelined,radix=3,segment=32768,upto=1000000000"
	assert.Contains(t, textOf(t, summaryOf(t, job)), job.Ranks[0].Records[0].Algorithm)
}

func TestClasses(t *testing.T) {
	for want, calls := range map[class][]profile.Key{
		fullySynchronising:  {{Call: "barrier", Kind: "collective"}, {Call: "split", Kind: "collective"}},
		partlySynchronising: {{Call: "broadcast", Kind: "collective"}, {Call: "send", Kind: "send"}, {Call: "probe", Kind: "other"}},
		asynchronous:        {{Call: "barrier", Kind: "collective", Nonblocking: true}},
		remote:              {{Call: "put", Kind: "other"}},
		local:               {{Call: "close", Kind: "other"}},
	} {
		for _, call := range calls {
			assert.Equal(t, want, classOf(call), call.Call)
		}
	}
}

func TestUnits(t *testing.T) {
	for value, want := range map[nanoseconds]string{0: "0", 999: "999 ns", 999_600: "1 ms", 1_234_567: "1.23 ms", 86_400e9: "86400 s"} {
		assert.Equal(t, want, value.String())
	}
	for value, want := range map[byteCount]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 1<<20 - 1: "1 MiB"} {
		assert.Equal(t, want, value.String())
	}
	assert.Equal(t, "123,456,789 B", byteCount(123456789).exact())
}
