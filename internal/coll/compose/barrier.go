package compose

import (
	"fmt"
	"math"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// AnyID is the id of a rank that accepts any.
const AnyID = math.MinInt

// writeBarrierID finds the highest id and, as the highest complement, the lowest. An allreduce is a barrier too.
func writeBarrierID(s *script, c call.Call, id int) {
	const none = math.MinInt64
	own, all := []int64{none, none}, make([]int64, 2)
	if id != AnyID {
		own[0], own[1] = int64(id), ^int64(id)
	}
	s.Agree("with an id")
	c.Collective, c.Op, c.Elem = sched.AllReduce, kernel.Max, element.Of[int64]()
	c.Dst, c.Src = element.Bytes(all), element.Bytes(own)
	s.Run(c)
	s.Try(func() error {
		if highest, lowest := all[0], ^all[1]; highest != none && highest != lowest {
			return fmt.Errorf("%w: one gave the id %d and another %d; give all the same, or AnyID", call.ErrMismatch, lowest, highest)
		}
		return nil
	})
}
