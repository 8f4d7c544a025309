package algo

import "github.com/tutti/tutti/internal/sched"

// Radix returns a with a radix of k, which is at least 2 and may exceed the number of ranks.
// It sets the radix of [KNomial] and [Bruck], and the number of children in [Pipelined].
// In a sparse exchange it is the degree of [Bruck], [BruckInline], the barrier of [NBX] and the fence of [ByAccumulate].
func (a Algorithm) Radix(k int) Algorithm { return a.with(sched.Radix, k) }

// Segment returns a with a pipeline that moves this many bytes at a time, at least 1.
// [Pipelined] and [DoubleBinary] have pipelines, and so do the broadcast, reduce and scans of [Ring], and the
// broadcast and reduce of [TwoLevel].
func (a Algorithm) Segment(bytes int) Algorithm { return a.with(sched.Segment, bytes) }

// UpTo returns a limited to blocks of at most this many bytes. A call with longer ones uses the algorithm
// that [Auto] picks from among the others.
func (a Algorithm) UpTo(bytes int) Algorithm { return a.with(sched.UpTo, bytes) }

func (a Algorithm) with(p sched.Parameter, value int) Algorithm {
	return Algorithm(a.orAuto().With(p, value))
}

// fit lowers a radix to the largest that makes a difference, so that its powers do not overflow.
func fit(s *sched.Builder, radix int) int { return min(radix, max(s.Size, 2)) }
