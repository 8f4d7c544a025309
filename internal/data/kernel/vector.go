//go:build (amd64 || arm64) && !noasm && !race

package kernel

import "github.com/tutti/tutti/datatype"

const (
	vectorBytes = 32 // one register of AVX2, or two of NEON
	// maxVectors bounds one call into assembly, which cannot be preempted.
	maxVectors = (256 << 10) / vectorBytes
)

// A vectorCombiner is a Func in assembly, for one or more whole vectors.
type vectorCombiner func(dst, a, b *byte, vectors int)

// addVectors puts assembly in front of the portable kernels. Every type that carries an Avg must have a sum.
func (all *table) addVectors(bodies *[typeLimit][codeAvg]vectorCombiner, and, or, xor vectorCombiner) {
	for _, t := range datatype.All() {
		for code, body := range bodies[t] {
			if body != nil {
				all[code][t].Combine = body.withTail(all[code][t].Combine)
			}
		}
		avg := &all[codeAvg][t]
		avg.Combine = bodies[averages[t].lane][codeSum].withTail(avg.Combine)
	}
	all.addBitwise(and.withTail(andBytes), or.withTail(orBytes), xor.withTail(xorBytes))
}

// withTail runs body over whole vectors and its portable twin over the rest.
// It reslices first, so that a short operand panics instead of being overrun.
func (body vectorCombiner) withTail(twin Func) Func {
	return func(dst, a, b []byte) {
		for len(dst) >= vectorBytes {
			vectors := min(len(dst)/vectorBytes, maxVectors)
			d, x, y, n := &dst[0], &a[0], &b[0], vectors*vectorBytes
			dst, a, b = dst[n:], a[n:], b[n:]
			body(d, x, y, vectors)
		}
		if len(dst) > 0 {
			twin(dst, a, b)
		}
	}
}
