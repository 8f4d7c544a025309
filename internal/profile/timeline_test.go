package profile

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/trace"
)

func TestSpansThatCrossGetLanesOfTheirOwn(t *testing.T) {
	const call, µs = trace.CollectiveCall, time.Microsecond
	start := time.Unix(1e9, 0)
	var out strings.Builder
	require.NoError(t, writeTimeline(&out, []*update{
		{Rank: Rank{Rank: 0, Host: "a", Start: start.Add(µs)}, Spans: []span{
			{Name: "send", Class: trace.SendCall, Peer: 2, Bytes: 8, Start: 2 * µs, Elapsed: 2 * µs},
			{Name: "receive", Class: trace.ReceiveCall, Peer: 0, Failed: true, Start: 2 * µs, Elapsed: 2 * µs},
			{Name: "scan", Class: call, Algorithm: "ring", Peer: NoPeer, Start: 3 * µs, Elapsed: 2*µs + 5},
			{Name: "barrier", Class: call, Peer: NoPeer, Nonblocking: true, Start: 6 * µs, Elapsed: 9 * µs},
			{Name: `"solve"`, Class: trace.RegionEnd, Peer: NoPeer, Start: µs, Elapsed: 9 * µs},
		}},
		{Rank: Rank{Rank: 2, Host: "b", Start: start}, Dropped: 7},
	}))
	assert.JSONEq(t, `{"displayTimeUnit":"ns","traceEvents":[
{"name":"process_name","ph":"M","pid":1,"tid":1,"ts":0.000,"args":{"name":"rank 0 on a"}},
{"name":"process_sort_index","ph":"M","pid":1,"tid":1,"ts":0.000,"args":{"sort_index":1}},
{"name":"thread_name","ph":"M","pid":1,"tid":4,"ts":0.000,"args":{"name":"calls"}},
{"name":"\"solve\"","cat":"region","ph":"X","pid":1,"tid":4,"ts":2.000,"dur":9.000,"args":{}},
{"name":"send","cat":"send","ph":"X","pid":1,"tid":4,"ts":3.000,"dur":2.000,"args":{"peer":2,"bytes":8}},
{"name":"receive","cat":"receive","ph":"X","pid":1,"tid":4,"ts":3.000,"dur":2.000,"args":{"peer":0,"failed":true}},
{"name":"thread_name","ph":"M","pid":1,"tid":5,"ts":0.000,"args":{"name":"calls"}},
{"name":"scan","cat":"collective","ph":"X","pid":1,"tid":5,"ts":4.000,"dur":2.005,"args":{"algorithm":"ring"}},
{"name":"thread_name","ph":"M","pid":1,"tid":6,"ts":0.000,"args":{"name":"nonblocking"}},
{"name":"barrier","cat":"collective","ph":"X","pid":1,"tid":6,"ts":7.000,"dur":9.000,"args":{}},
{"name":"process_name","ph":"M","pid":3,"tid":3,"ts":0.000,"args":{"name":"rank 2 on b (7 later calls left out)"}},
{"name":"process_sort_index","ph":"M","pid":3,"tid":3,"ts":0.000,"args":{"sort_index":3}}
]}
`, out.String())
}

func TestATimelineKeepsItsFirstSpansAcrossUpdates(t *testing.T) {
	const size = 5000
	r, c := newRecorder(size, true), &Collector{ranks: make([]*update, size)}
	for i := range 130 {
		r.observe(&trace.Event{Call: "barrier", Peer: call.NoPeer, Start: time.Duration(i)})
		if i%10 == 9 {
			u := new(update)
			r.fill(u, make([]trace.PeerCounters, size), 0)
			c.keep(u)
		}
	}
	kept := c.ranks[0]
	require.Len(t, kept.Spans, 100)
	assert.Equal(t, []int64{99, 30, 130}, []int64{int64(kept.Spans[99].Start), kept.Dropped, kept.Records[0].Count})
}

func TestAFullTimelineKeepsTheEnclosingRegions(t *testing.T) {
	l := spanLog{room: 1}
	l.add(&trace.Event{Call: "send", Start: 5, Elapsed: 1}, 0)
	l.add(&trace.Event{Class: trace.RegionEnd, Region: "later", Start: 7, Elapsed: 1}, NoPeer)
	l.add(&trace.Event{Class: trace.RegionEnd, Region: "solve", Start: 1, Elapsed: 9}, NoPeer)
	require.Len(t, l.spans, 2)
	assert.Equal(t, "solve", l.spans[1].Name)
}

func TestManyRequestsAtOnceTakeFewLanes(t *testing.T) {
	u := new(update)
	for i := range 100 {
		u.Spans = append(u.Spans, span{Name: "receive", Nonblocking: true, Start: time.Duration(i), Elapsed: 1000})
	}
	var out strings.Builder
	require.NoError(t, writeTimeline(&out, []*update{u}))
	assert.Equal(t, []int{32, 100}, []int{strings.Count(out.String(), "thread_name"), strings.Count(out.String(), "receive")})
}
