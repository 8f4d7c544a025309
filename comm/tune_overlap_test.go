package comm_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

func TestAnOverlapThatDoesNotReturnFailsTheCommunicator(t *testing.T) {
	for value, leave := range map[any]func(){"oops": func() { panic("oops") }, nil: runtime.Goexit} {
		ctx, comms := local(t, 3)
		buffers := [][]int{{1, 2}, {1, 2}, {1, 2}}
		var recovered any
		errs := onEachRank(comms, func(c *comm.Comm) error {
			calls := 0
			options := comm.TuneOptions{Overlap: func() {
				calls++
				if c.Rank() == 1 && calls == 2 {
					leave()
				}
			}}
			if c.Rank() == 1 {
				defer func() { recovered = recover() }()
			}
			buf := buffers[c.Rank()]
			_, err := c.Tune(ctx, comm.AllReduce(buf, buf, op.Sum), options)
			return err
		})
		assert.Equal(t, value, recovered)
		assert.Equal(t, slices.Repeat([][]int{{1, 2}}, 3), buffers)
		for _, err := range []error{errs[0], comms[1].Err(), errs[2]} {
			require.ErrorIs(t, err, comm.ErrAborted)
			assert.ErrorContains(t, err, "rank 1 aborted it: its TuneOptions.Overlap panicked or called runtime.Goexit")
		}
	}
}
