package comm_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
)

type report struct {
	Name   string
	Scores map[string]float64
	Files  []string
	Extra  any
}

// reportOf gives rank 0 the zero value, and rank 2 one that is too long to be eager.
func reportOf(rank int) report {
	if rank == 0 {
		return report{}
	}
	return report{Name: strings.Repeat("x", 1+rank/2*300_000), Scores: map[string]float64{fmt.Sprint("k", rank): 0}, Files: []string{"a", ""}, Extra: rank}
}

func usedReport() report { return report{"old", map[string]float64{"old": 1}, []string{"old"}, "old"} }

func TestObjectsReplaceWhatTheirVariablesHeld(t *testing.T) {
	want := []report{reportOf(0), reportOf(1), reportOf(2)}
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) (err error) {
			rank, left := c.Rank(), (c.Rank()+2)%3
			for root := range 3 {
				own, received, gathered, all := usedReport(), usedReport(), []report{usedReport()}, []report{usedReport()}
				if rank == root {
					own = want[rank]
				}
				var status comm.Status
				err = errors.Join(err, c.Do(ctx,
					comm.BroadcastObject(&own, root),
					comm.GatherObject(&gathered, want[rank], root).Key("gathered"),
					comm.AllGatherObject(&all, want[rank]).Sync(comm.AllSync, comm.AllSync),
					comm.SendObject(&want[rank], (rank+1)%3, root),
					comm.RecvObject(&received, comm.AnyRank, root).Status(&status)))
				assert.Equal(t, []any{want[root], want, want[left], left}, []any{own, all, received, status.Rank})
				if rank == root {
					assert.Equal(t, want, gathered)
				} else {
					assert.Equal(t, []report{usedReport()}, gathered)
				}
			}
			return err
		}, transport)
	})
}

func TestAnObjectThatCannotBeEncodedFailsEveryRankAndNothingElse(t *testing.T) {
	ctx, comms := local(t, 3)
	values, all := []report{usedReport(), {Extra: make(chan int)}, {Extra: func() {}}}, make([][]report, 3)
	for _, call := range []func(rank int) comm.Call{
		func(rank int) comm.Call { return comm.BroadcastObject(&values[rank], 1) },
		func(rank int) comm.Call { return comm.GatherObject(&all[rank], values[rank], 0) },
		func(rank int) comm.Call { return comm.AllGatherObject(&all[rank], values[rank]).Key("k") },
	} {
		for rank, err := range onAll(ctx, comms, call) {
			requireError(t, err, comm.ErrInvalid, []int{1, comm.NoRank, 1}[rank], "rank 1 cannot encode its comm_test.report: a chan int cannot be sent")
		}
		requireUsable(ctx, t, comms)
	}
	requireError(t, comms[2].Do(ctx, comm.SendObject(values[2], 0, 0)), comm.ErrInvalid, comm.NoRank, "a func() cannot be sent")
	requireError(t, comms[0].Do(ctx, comm.RecvObject(&values[0], 2, 0)), comm.ErrInvalid, 2, "rank 2 cannot encode", "a func() cannot be sent")
	assert.Equal(t, usedReport(), values[0])
	assert.Equal(t, make([][]report, 3), all)
}

func TestRanksWithObjectsOfDifferentTypesGetAMismatch(t *testing.T) {
	type other struct{ Name string }
	synctest.Test(t, func(t *testing.T) {
		ctx, comms := local(t, 2)
		kept := other{"kept"}
		for want, calls := range map[string][2]comm.Call{
			"of type comm_test.report, and not comm_test.other": {comm.SendObject(reportOf(1), 1, 0), comm.RecvObject(&kept, 0, 0)},
			"sent an object with tag 0":                         {comm.SendObject(1, 1, 0), comm.Recv(make([]int8, 1000), 0, 0)},
			"the receive is for an object":                      {comm.Send([]int8{1}, 1, 0), comm.RecvObject(&kept, 0, 0)},
			"it is no object":                                   {comm.Send([]byte{}, 1, 0), comm.RecvObject(&kept, 0, 0)},
		} {
			require.NoError(t, comms[0].Do(ctx, calls[0]))
			requireError(t, comms[1].Do(ctx, calls[1]), comm.ErrMismatch, 0, want)
		}
		errs := requireDisagreement(ctx, t, comms, func(rank int) comm.Call {
			return []comm.Call{comm.BroadcastObject(new(reportOf(1)), 0), comm.BroadcastObject(&kept, 0)}[rank]
		})
		requireError(t, errs[1], comm.ErrMismatch, 0, "of comm_test.other", "of comm_test.report")
		assert.Equal(t, other{"kept"}, kept)
	})
}

func TestObjectsKeepTheOrderAndTheRulesOfMessages(t *testing.T) {
	ctx, comms := local(t, 2)
	text, numbers := "kept", []int{0}
	require.ErrorIs(t, comms[1].Do(brief(t), comm.RecvObject(&text, 0, 0)), context.DeadlineExceeded)
	require.NoError(t, comms[1].Do(ctx, comm.RecvObject(&text, comm.NoRank, 0), comm.SendObject(1, comm.NoRank, 0)))
	assert.Equal(t, "kept", text)

	sent := comms[0].Start(ctx, comm.SendObject(strings.Repeat("x", 300_000), 1, 0), comm.Send([]int{7}, 1, 0))
	require.NoError(t, errors.Join(comms[1].Do(ctx, comm.RecvObject(&text, 0, 0), comm.Recv(numbers, 0, 0)), sent.Wait()))
	assert.Equal(t, []int{300_000, 7}, []int{len(text), numbers[0]})

	require.NoError(t, comms[0].Do(ctx, comm.RecvObject(&text, 0, 0), comm.SendObject(new("own"), 0, 0)))
	assert.Equal(t, "own", text)
}

func TestAPreparedObjectIsReadAfresh(t *testing.T) {
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		var own, root string
		var all []*string
		prepared, err := c.Prepare(comm.BroadcastObject(&root, 1), comm.AllGatherObject(&all, &own))
		for step := 0; step < 3 && err == nil; step++ {
			own, root = fmt.Sprint(step, c.Rank()), strings.Repeat("r", step*c.Rank())
			err = prepared.Do(ctx)
			assert.Equal(t, []*string{new(fmt.Sprint(step, 0)), new(fmt.Sprint(step, 1))}, all)
			assert.Len(t, root, step)
		}
		return err
	})
}

// A meddler uses a communicator as it is encoded.
type meddler struct{ c *comm.Comm }

func (m meddler) MarshalBinary() ([]byte, error) {
	return nil, m.c.Do(context.Background(), comm.Barrier())
}

func TestAnEncoderThatUsesTheCommunicatorGetsAnError(t *testing.T) {
	ctx, comms := local(t, 1)
	requireError(t, comms[0].Do(ctx, comm.BroadcastObject(&meddler{comms[0]}, 0)), comm.ErrInvalid, comm.NoRank, "must not use a communicator")
	requireUsable(ctx, t, comms)
}

func TestBadObjectCallsAreRefused(t *testing.T) {
	ctx, comms := local(t, 2)
	var text string
	requireAllRefused(ctx, t, comms, map[string]comm.Call{
		"the pointer is nil":      comm.BroadcastObject[string](nil, 0),
		"give the address":        comm.AllGatherObject(nil, 1),
		"root 2 is out of range":  comm.GatherObject(new([]int), 1, 2),
		"there is no rank 5":      comm.RecvObject(&text, 5, 0),
		"cannot be Buffered":      comm.SendObject(1, 0, 0).Mode(comm.Buffered),
		"an object takes no From": comm.BroadcastObject(&text, 0).From(intsAt(0)),
	})
	requireRefused(ctx, t, comms, "overlap in memory", func(int) []comm.Call {
		return []comm.Call{comm.RecvObject(&text, 0, 0), comm.RecvObject(&text, 0, 1)}
	})
}
