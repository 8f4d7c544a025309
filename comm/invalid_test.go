package comm_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport"
)

func TestAMistakeOnEveryRankSaysWhatToChangeAndHarmsNothing(t *testing.T) {
	ctx, comms := local(t, 3)
	a, b, z := make([]float32, 12), make([]float32, 12), make([]complex64, 2)
	for want, calls := range map[string][]comm.Call{
		"dst has 3 elements and src has 4; give them the same length":    {comm.AllReduce(a[:3], b[:4], op.Sum)},
		"dst has 11 elements; it needs 12, which is 3 ranks times the 4": {comm.AllGather(a[:11], b[:4])},
		"src has 12 elements; it needs 9":                                {comm.ReduceScatter(a[:3], b, op.Sum)},
		"src has 4 elements; give it a multiple of the 3 ranks":          {comm.AllToAll(a[:4], b[:4])},
		"root 3 is out of range; give one from 0 to 2":                   {comm.Broadcast(a, 3)},
		"root -1 is out of range":                                        {comm.Reduce(a, b, op.Sum, -1)},
		"pass the same slice as both":                                    {comm.AllReduce(a[1:5], a[:4], op.Sum)},
		"pass this rank's block of dst as src":                           {comm.AllGather(a, a[1:5])},
		"pass this rank's block of src as dst":                           {comm.ReduceScatter(a[3:7], a, op.Sum)},
		"complex":                                                        {comm.AllReduce(z, z, op.Max)},
		"op.Sum":                                                         {comm.AllReduce(a, b, op.Op{})},
		"algorithm bruck has no allreduce; choose from [ring":            {comm.AllReduce(a, b, op.Sum).Using(algo.Bruck)},
		"only collectives have algorithms":                               {comm.Send(a, 0, 0).Using(algo.Ring)},
		"there is no rank 3; give one from 0 to 2":                       {comm.Send(a, 3, 0)},
		"there is no rank -1":                                            {comm.Recv(a, -1, 0)},
		"tag -5 is out of range":                                         {comm.Recv(a, 0, -5)},
		"zero value":                                                     {comm.Barrier(), {}},
		"calls 1 (send) and 3 (receive) of the group overlap":            {comm.Send(a[:6], 0, 0), comm.Barrier(), comm.Recv(a[5:], 0, 0)},
	} {
		for _, c := range comms {
			_, err := c.Prepare(calls...)
			requireError(t, err, comm.ErrInvalid, comm.NoRank, want)
			requireError(t, c.Do(ctx, calls...), comm.ErrInvalid, comm.NoRank, want)
			requireError(t, c.Start(ctx, calls...).Wait(), comm.ErrInvalid, comm.NoRank, want)
		}
		requireUsable(ctx, t, comms)
	}
}

func TestAMistakeOnOneRankDoesNotHangTheOthers(t *testing.T) {
	for odd := range 3 { // before, between and after the others start
		ctx, comms := local(t, 3)
		for rank, err := range onAll(ctx, comms, func(rank int) comm.Call {
			buf := make([]int, 8)
			if rank == odd {
				return comm.AllReduce(buf[1:5], buf[:4], op.Sum)
			}
			return comm.AllReduce(buf[4:], buf[:4], op.Sum)
		}) {
			if rank == odd {
				requireError(t, err, comm.ErrInvalid, comm.NoRank, "overlap")
			} else {
				requireError(t, err, comm.ErrAborted, odd, "could not take part", "overlap")
			}
		}
	}
}

func TestCallsInAGroupMayReadTheSameMemory(t *testing.T) {
	ctx, comms := local(t, 1)
	src, a, b := []int{4}, []int{0}, []int{0}
	require.NoError(t, comms[0].Do(ctx, comm.Send(src, 0, 0), comm.Broadcast(src, 0), comm.AllReduce(a, src, op.Sum), comm.Recv(b, 0, 0)))
	assert.Equal(t, []int{4, 4}, []int{a[0], b[0]})
}

func TestAClosedCommunicator(t *testing.T) {
	ctx, comms := local(t, 1)
	c := comms[0]
	prepared, err := c.Prepare(comm.Barrier())
	require.NoError(t, err)
	require.NoError(t, c.Close())
	_, err = c.Prepare(comm.Barrier())
	for _, err := range []error{err, c.Do(ctx, comm.Barrier()), c.Start(ctx, comm.Barrier()).Wait(), prepared.Do(ctx)} {
		requireError(t, err, comm.ErrClosed, comm.NoRank, "barrier on rank 0", "before Close")
	}
}

func TestNilsAreErrorsNotPanics(t *testing.T) {
	ctx, comms := local(t, 1)
	var noContext context.Context
	var noComm *comm.Comm
	prepared, prepareErr := noComm.Prepare()
	_, localErr := comm.Local(noContext, 1)
	_, transportErr := comm.Local(ctx, 1, comm.WithTransports(nil), comm.WithLogger(nil), comm.Option{})
	_, noTransportErr := comm.Local(ctx, 1, comm.WithTransports())
	for i, err := range []error{
		comms[0].Do(noContext, comm.Barrier()), comms[0].Start(noContext).Wait(), localErr, transportErr, noTransportErr,
		noComm.Do(ctx), noComm.Start(ctx).Wait(), noComm.Close(), prepareErr, prepared.Do(ctx), prepared.Start(ctx).Wait(),
	} {
		require.ErrorIs(t, err, comm.ErrInvalid, i)
	}
	assert.True(t, isDone(noComm.Start(ctx)))
	assert.Equal(t, []int{comm.NoRank, 0}, []int{noComm.Rank(), noComm.Size()})
	_, err := comm.Local(ctx, 1, comm.WithTransports(transport.FromConn("none", nil, nil)))
	assert.ErrorContains(t, err, "needs both")
}

func TestHabitsFromOtherLibrariesAreNamed(t *testing.T) {
	ctx, comms := local(t, 2)
	a, b := make([]int, 4), make([]int, 2)
	for want, call := range map[string]comm.Call{
		"NoRank for none or, to receive, AnyRank": comm.Recv(a, -1, 0),
		"or, to receive, AnyTag":                  comm.Recv(a, 0, -1),
		"the rank first and then the tag":         comm.Recv(a, comm.AnyTag, comm.AnyRank),
		"a root cannot be NoRank":                 comm.Broadcast(a, comm.NoRank),
		"such as AllToAllV":                       comm.AllToAll([][]int{a, a}, [][]int{b, b}),
		"the destination comes first":             comm.AllGather(b, a),
		"only what the layouts pick":              comm.AllReduce(a, a, op.Sum).From(intsAt(0, 1)),
	} {
		requireRefused(ctx, t, comms, want, func(int) []comm.Call { return []comm.Call{call} })
	}
	_, errs := tryToDerive(comms, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(ctx, -1, 0) })
	for _, err := range errs {
		requireError(t, err, comm.ErrInvalid, comm.NoRank, "or NoColor")
	}
	requireError(t, comms[0].Do(brief(t), comm.Recv(a, 1, 6)), context.DeadlineExceeded, 1, "(tag 6)")
}
