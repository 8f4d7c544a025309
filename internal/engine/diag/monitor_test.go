package diag

import (
	"fmt"
	"hash/crc32"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
)

// A rank is a monitor, and all that it sees: one communicator, with at most one request, which is collective 0.
type rank struct {
	*Monitor
	group    call.Group
	calling  string // "" if it is in no call
	progress int
	silent   []int
	mute     bool // it hears nothing
	watch    Watch
	did      []string // its actions other than sending and housekeeping, with their times
	sent     int
}

type (
	view    struct{ *rank }
	request struct{ *rank }
)

func (r *rank) Group() *call.Group  { return &r.group }
func (r *rank) PendingKeys() string { return "" }
func (r *rank) Begun(uint64) bool   { return r.calling != "" }

func (r *rank) Collective(uint64) *Call {
	if r.calling == "" {
		return nil
	}
	own := crc32.ChecksumIEEE([]byte(r.calling))
	return &Call{
		Position: Position{Fingerprint: own}, Collective: true, Text: r.calling, Awaited: call.NoPeer, Request: request{r},
		MayAgree: func(other uint32) bool { return other == own },
	}
}

func (v view) Comm(uint64) Comm { return v.rank }

func (v view) Requests() (iter.Seq[Request], int) {
	return func(yield func(Request) bool) { _ = v.calling != "" && yield(request(v)) }, 1
}

func (v view) Silent(yield func(int, bool) bool) {
	for _, peer := range v.silent {
		yield(peer, true)
	}
}

func (r request) Comm() Comm        { return r.rank }
func (r request) Watch() *Watch     { return &r.watch }
func (r request) Collective() *Call { return r.rank.Collective(0) }
func (r request) Stalled() *Call    { return r.Collective() }
func (r request) State() State {
	return State{Serial: 1, Steps: r.progress, Collective: true, Stallable: true, Begun: true}
}

// A job has a clock of its own, and delivers messages at once.
type job struct {
	ranks      []*rank
	start, now time.Time
}

func newJob(cfg Config, calls ...string) *job {
	j := new(job)
	cfg.Lag, cfg.Warns = func() time.Duration { return 0 }, func() bool { return true }
	for i, calling := range calls {
		r := &rank{calling: calling, group: call.Group{Rank: i, Size: len(calls), Members: []int32{0, 1, 2}}}
		cfg.Rank = i
		r.Monitor, j.ranks = New(cfg, view{r}, j.now), append(j.ranks, r)
	}
	return j
}

func (j *job) perform(r *rank, actions []Action) {
	for _, action := range actions {
		var what string
		switch a := action.(type) {
		case Housekeep:
			continue
		case Send:
			for _, to := range a.To {
				r.sent++
				if !j.ranks[to].mute {
					j.perform(j.ranks[to], j.ranks[to].Handle(j.now, a.Message))
				}
			}
			continue
		case Fail:
			what = a.Notice.Text
		case Expire:
			what = fmt.Sprintf("expire for %d: %s", a.Culprit, a.Finding)
		case Warn:
			what = fmt.Sprintf("warn of %s, absent %s", a.Fields[0].String, a.Fields[2].String)
		case Ping:
			what = fmt.Sprintf("%+v", a)
		}
		r.did = append(r.did, fmt.Sprint(j.now.Sub(j.start), " ", what))
	}
}

func (j *job) pass(d time.Duration) {
	for end := j.now.Add(d); ; {
		r := slices.MinFunc(j.ranks, func(a, b *rank) int { return a.Due().Compare(b.Due()) })
		if r.Due().After(end) {
			j.now = end
			return
		}
		j.now = r.Due()
		j.perform(r, r.Tick(j.now))
	}
}

func TestOneRankWarnsOfAStallAtDoublingTimes(t *testing.T) {
	j := newJob(Config{Stall: 10 * time.Second}, "barrier", "barrier", "")
	j.pass(45 * time.Second)
	const warning = " warn of barrier, absent rank 2"
	assert.Equal(t, []string{"10.25s" + warning, "20.25s" + warning, "40.25s" + warning}, j.ranks[0].did)
	assert.Empty(t, j.ranks[1].did)
}

func TestACallThatMovesCausesNoQuery(t *testing.T) {
	j := newJob(Config{Stall: time.Second}, "barrier", "")
	for range 100 {
		j.pass(time.Second / 2)
		j.ranks[0].progress++
	}
	assert.Zero(t, j.ranks[0].sent)
}

func TestRanksThatStandStillInDifferentCallsFail(t *testing.T) {
	j := newJob(Config{}, "barrier", "barrier", "gather")
	j.pass(2 * time.Second)
	require.Len(t, j.ranks[0].did, 1)
	assert.Contains(t, j.ranks[0].did[0], "1.25s collective 1 is barrier on rank 0, and gather on rank 2;")
	assert.Equal(t, 1, j.ranks[1].sent, "it has only replied")
}

func TestAMismatchWaitsForTheOtherSideOnlySoLong(t *testing.T) {
	j := newJob(Config{}, "barrier", "")
	r := j.ranks[0]
	j.ranks[1].mute = true
	j.perform(r, r.Handle(j.now, Mismatch{Comm: r, Member: 1}))
	require.True(t, r.Disputed(r))
	j.pass(time.Minute)
	require.Len(t, r.did, 1)
	assert.Contains(t, r.did[0], "2s collective 1 is barrier on rank 0, and something else on rank 1;")
}

func TestAStoppedCommunicatorsQueriesComeToNothing(t *testing.T) {
	j := newJob(Config{}, "", "")
	r := j.ranks[0]
	r.Handle(j.now, Mismatch{Comm: r, Member: 1})
	r.Handle(j.now, Stopped{r})
	j.pass(time.Minute)
	assert.Empty(t, r.did)
}

func TestARollCallNamesTheLateAndTheSilent(t *testing.T) {
	j := newJob(Config{}, "barrier", "", "")
	r := j.ranks[0]
	j.ranks[2].mute = true
	j.perform(r, r.Handle(j.now, Deadline{request{r}}))
	j.pass(time.Second)
	assert.Equal(t, []string{"300ms expire for 1: rank 1 had not arrived; rank 2 gave no answer, and may be stopped or cut off"}, r.did)
}

func TestASilentLinkFailsOnlyIfItsOtherEndRuns(t *testing.T) {
	for mute, want := range map[bool][]string{
		true:  {"2s {Rank:1 Pong:false}"},
		false: {"2s {Rank:1 Pong:false}", "5.25s rank 1 is out of reach from rank 0: their link has been silent for 4s"},
	} {
		j := newJob(Config{Silence: 4 * time.Second}, "", "")
		j.ranks[0].silent, j.ranks[1].mute = []int{1}, mute
		j.pass(time.Minute)
		assert.Equal(t, want, j.ranks[0].did)
	}
}

func TestABudgetSpacesOutLongScans(t *testing.T) {
	var b Budget
	scans := 0
	for range 100 {
		if b.Allows(10, 250) {
			scans++
		}
	}
	assert.Equal(t, 4, scans)
}

func TestTheRecorderKeepsTheLastCalls(t *testing.T) {
	var f Recorder
	for tag := range 100 {
		f.Next().SetMessage(uint64(tag/99), &call.Call{Kind: call.Recv, Elem: element.Byte, Peer: call.AnyPeer, Tag: tag})
	}
	calls := f.lastCalls(0)
	require.Len(t, calls, 4)
	assert.Contains(t, calls[0], "from any rank, tag 96")
	assert.Contains(t, calls[3], "tag 99, on another communicator")
}
