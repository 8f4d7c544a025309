package trace

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/plan"
)

var group = &call.Group{Rank: 0, Size: 2, Members: []int32{4, 7}}

func noPlan(int) *plan.Plan { return nil }

func withTracer(t *testing.T, f func(tracer *Tracer)) (events []Event) {
	synctest.Test(t, func(*testing.T) {
		tracer := new(Tracer)
		tracer.Observe(func(ev *Event) { events = append(events, *ev) })
		f(tracer)
	})
	return events
}

func TestOnlyTheTimeSpentWaitingCountsAsBlocked(t *testing.T) {
	fault := new(call.Fault)
	events := withTracer(t, func(tracer *Tracer) {
		tracer.CountPeers(8)
		var span Span
		calls := []call.Call{{Kind: call.Recv, Peer: call.AnyPeer, Dst: make([]byte, 9)}, {Kind: call.Send, Peer: 1, Src: make([]byte, 5)}}
		tracer.Begin(&span, Start{Group: group, Nonblocking: true}, calls, noPlan)
		tracer.Exit(&span)
		time.Sleep(time.Second)
		span.Enter(tracer.Clock())
		tracer.BeginIdle(call.NoPeer)
		time.Sleep(4 * time.Second)
		tracer.EndIdle(&span)
		span.Event(0).SeeMessage(7, 3, 2)
		span.Event(0).Succeed()
		tracer.End(&span, fault)
		assert.Equal(t, 4*time.Second, tracer.Peers()[7].Waited, "a wildcard's wait goes to the sender")
	})
	require.Len(t, events, 2)
	received, sent := events[0], events[1]
	assert.Equal(t, []int{4, 7, 3, 2}, []int{received.Rank, received.Peer, received.Tag, received.Bytes})
	assert.Equal(t, []time.Duration{5 * time.Second, 2 * time.Second}, []time.Duration{received.Elapsed, received.Blocked})
	assert.Nil(t, received.Fault)
	assert.Same(t, fault, sent.Fault)
	assert.Zero(t, sent.Bytes)
}

func TestRegionsNestAndEndInAnyOrder(t *testing.T) {
	var paths []string
	for _, ev := range withTracer(t, func(tracer *Tracer) {
		outer, inner := tracer.EnterRegion("a"), tracer.EnterRegion("b")
		tracer.EndRegion(group, outer)
		tracer.EndRegion(group, outer)
		tracer.Note(group, "put", 0, 1, 8, nil)
		tracer.EndRegion(group, inner)
		tracer.Note(group, "put", 0, 1, 8, nil)
		for i := range maxRegions {
			tracer.EndRegion(group, tracer.EnterRegion(fmt.Sprint(i)))
		}
	}) {
		paths = append(paths, ev.Region)
	}
	assert.Equal(t, []string{"a", "a/b", "a/b", "", "0"}, paths[:5])
	assert.Equal(t, otherRegions, paths[len(paths)-1])
}
