package comm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

// This file is the serial model of random programs: what a call is, and what it must leave in each buffer.
// A place is a rank or, in a call of images, an image.

// A modelOp is a reduction, and the same in plain Go.
type modelOp[T any] struct {
	at      func(place int) op.Op
	combine func(a, b T) T
	lift    func(place int, x T) T // nil if elements are combined as they are
	mean    func([]T) T            // instead of combine
	ordered bool
}

func modelOf[T any](o op.Op, combine func(a, b T) T) modelOp[T] {
	return modelOp[T]{at: func(int) op.Op { return o }, combine: combine}
}

func modelOfFunc[T any](combine func(a, b T) T) modelOp[T] {
	m := modelOf(op.Func(combine), combine)
	m.ordered = true
	return m
}

func modelsOfNumbers[T uint8 | int32 | float64]() []modelOp[T] {
	sum := func(a, b T) T { return a + b }
	return []modelOp[T]{
		modelOf(op.Sum, sum),
		modelOf(op.Min, func(a, b T) T { return min(a, b) }),
		modelOf(op.Max, func(a, b T) T { return max(a, b) }),
		modelOf(op.Func(sum).Commutative(), sum),
		{
			at:      func(place int) op.Op { return op.PreMulSum(T(place + 2)) },
			lift:    func(place int, x T) T { return T(place+2) * x },
			combine: sum,
		},
	}
}

func modelsOfIntegers[T uint8 | int32]() []modelOp[T] {
	and, or, xor := func(a, b T) T { return a & b }, func(a, b T) T { return a | b }, func(a, b T) T { return a ^ b }
	logical := func(o op.Op, combine func(a, b T) T) modelOp[T] {
		m := modelOf(o, combine)
		m.lift = func(_ int, x T) T { return T(min(uint32(x), 1)) }
		return m
	}
	average := modelOf[T](op.Avg, nil)
	average.mean = func(xs []T) T {
		var sum int64
		for _, x := range xs {
			sum += int64(x)
		}
		return T(sum / int64(len(xs)))
	}
	return append(modelsOfNumbers[T](), average, modelOf(op.Prod, func(a, b T) T { return a * b }),
		modelOf(op.And, and), modelOf(op.Or, or), modelOf(op.Xor, xor),
		logical(op.LogicalAnd, and), logical(op.LogicalOr, or), logical(op.LogicalXor, xor))
}

// An affine is the map from x to Scale*x + Shift, and how many maps it was made of. It is 3 bytes long.
type affine struct{ Scale, Shift, Steps uint8 }

// then is associative, and does not commute.
func (f affine) then(g affine) affine {
	return affine{g.Scale * f.Scale, g.Scale*f.Shift + g.Shift, f.Steps + g.Steps}
}

func affineOf(bits uint64) affine {
	return affine{uint8(bits) | 1, uint8(bits >> 8), uint8(bits >> 16)}
}

// A modelType is an element type. Its values keep every reduction exact.
type modelType[T comparable] struct {
	value func(bits uint64) T
	ops   []modelOp[T]
}

// modelTypes holds a modelType of each element type.
var modelTypes = []interface {
	step(k modelCall, shared, own *rand.Rand) modelStep
}{
	modelType[int32]{func(bits uint64) int32 { return int32(bits) * int32(min(bits>>32%4, 1)) }, modelsOfIntegers[int32]()},
	modelType[uint8]{func(bits uint64) uint8 { return uint8(bits) * uint8(min(bits>>32%4, 1)) }, modelsOfIntegers[uint8]()},
	modelType[float64]{func(bits uint64) float64 { return float64(bits % 1e6) }, modelsOfNumbers[float64]()},
	modelType[affine]{affineOf, []modelOp[affine]{modelOfFunc(affine.then)}},
	modelType[bool]{func(bits uint64) bool { return bits&1 == 0 }, []modelOp[bool]{
		modelOf(op.LogicalXor, func(a, b bool) bool { return a != b }),
		modelOfFunc(func(_, b bool) bool { return b }),
	}},
	modelType[datatype.Float16]{
		func(bits uint64) datatype.Float16 { return datatype.NewFloat16(float32(bits % 8)) },
		[]modelOp[datatype.Float16]{modelOf(op.Sum.Wide(), func(a, b datatype.Float16) datatype.Float16 {
			return datatype.NewFloat16(a.Float32() + b.Float32())
		})},
	},
	modelType[op.Loc[int16]]{
		func(bits uint64) op.Loc[int16] {
			return op.Loc[int16]{Value: int16(bits % 4), Index: int(bits >> 8 % 1000)}
		},
		[]modelOp[op.Loc[int16]]{modelOf(op.MinLoc, func(a, b op.Loc[int16]) op.Loc[int16] {
			if b.Value < a.Value || b.Value == a.Value && b.Index < a.Index {
				return b
			}
			return a
		})},
	},
}

// A modelCall is what the ranks agree on, and where this rank stands.
type modelCall struct {
	kind            string // a collective with even counts, or "shift": a send to the right and a receive from the left
	uneven, inbox   bool
	symmetric       bool // the parts of an alltoall let it be in place
	reproducible    bool
	count, root     int
	entry, exit     comm.SyncMode
	block, offset   int // of Cyclic; count is then the length of the whole array
	algorithm       algo.Algorithm
	salt            uint64
	images          *comm.Images
	places          int
	first, ownCount int // this rank's places
}

var modelKinds = []string{
	"allreduce", "reduce", "reducescatter", "scan", "exscan",
	"broadcast", "gather", "scatter", "allgather", "alltoall", "barrier", "shift",
}

func (k *modelCall) is(kinds ...string) bool { return slices.Contains(kinds, k.kind) }

func (k *modelCall) reduces() bool { return k.is(modelKinds[:5]...) }

func (k *modelCall) hasParts() bool {
	return k.is("gather", "scatter", "allgather", "alltoall", "reducescatter")
}

func randomModelCall(shared *rand.Rand, c modelComm) modelCall {
	k := modelCall{kind: pick(shared, modelKinds), count: shared.IntN(1 << shared.IntN(11)), salt: shared.Uint64()}
	if shared.IntN(40) == 0 {
		k.count = shared.IntN(40_000) // beyond the eager limit
	}
	k.places, k.first, k.ownCount = c.Size(), c.Rank(), 1
	switch shared.IntN(5) {
	case 0:
		k.uneven = k.hasParts()
	case 1:
		k.inbox = k.hasParts() && !k.reduces() || k.is("broadcast", "shift")
		k.uneven = k.inbox && k.hasParts()
	case 2:
		if !k.is("shift") {
			k.images, k.places, k.first, k.ownCount = c.images, c.images.Size(), c.images.First(), c.ownImages
			k.count %= 3000
		}
	}
	if k.reduces() && !k.hasParts() && shared.IntN(3) == 0 {
		k.block, k.offset, k.count = 1+shared.IntN(1<<shared.IntN(7)), shared.IntN(1<<shared.IntN(10)), k.count%250
	}
	if !k.is("shift") && shared.IntN(4) == 0 {
		modes := []comm.SyncMode{comm.MySync, comm.NoSync, comm.AllSync}
		k.entry, k.exit = pick(shared, modes), pick(shared, modes)
	}
	k.root, k.symmetric, k.reproducible = shared.IntN(k.places), shared.IntN(2) == 0, shared.IntN(4) == 0
	return k
}

// randomAlgorithm returns one that can do the call, with parameters.
func (k *modelCall) randomAlgorithm(shared *rand.Rand, ordered bool) algo.Algorithm {
	name := k.kind
	if k.uneven || k.images != nil && k.hasParts() {
		name += "v"
	}
	choices := algo.For(name)
	if k.reduces() && (ordered || k.reproducible) {
		choices = keepingOrder(name, k.reproducible)
	}
	a := pick(shared, append(choices, algo.Algorithm{}))
	tuned := a
	if slices.Contains([]algo.Algorithm{algo.KNomial, algo.Bruck, algo.Pipelined}, a) && shared.IntN(2) == 0 {
		tuned = tuned.Radix(2 + shared.IntN(6))
	}
	if slices.Contains([]algo.Algorithm{algo.Ring, algo.DoubleBinary, algo.Pipelined}, a) && shared.IntN(2) == 0 {
		tuned = tuned.Segment(1 + k.count/8 + shared.IntN(100))
	}
	if len(choices) > 1 && a != (algo.Algorithm{}) && shared.IntN(4) == 0 {
		tuned = tuned.UpTo(shared.IntN(500))
	}
	return tuned
}

// keepingOrder returns the algorithms of a reduction that keep rank order or, if fixed, one bracketing.
func keepingOrder(collective string, fixed bool) []algo.Algorithm {
	allowed := map[string][]algo.Algorithm{
		"allreduce":      {algo.Doubling, algo.Halving, algo.Folding},
		"reduce":         {algo.Doubling, algo.Halving},
		"reducescatter":  {algo.Doubling, algo.Folding},
		"reducescatterv": {algo.Folding},
		"scan":           {algo.Doubling},
		"exscan":         {algo.Doubling},
	}[collective]
	if !fixed && strings.HasSuffix(collective, "scan") {
		allowed = append(allowed, algo.Ring)
	}
	return allowed
}

func (k *modelCall) String() string {
	type fields modelCall
	return fmt.Sprintf("%+v using %v", fields(*k), k.algorithm)
}

func scrambled(x uint64) uint64 {
	x = (x ^ x>>31) * 0x9e3779b97f4a7c15
	return x ^ x>>29
}

// length returns how many elements one place has for another.
func (k *modelCall) length(from, to int) int {
	switch {
	case !k.uneven:
		return k.count
	case k.is("gather", "allgather"):
		to = 0
	case k.is("scatter", "reducescatter"):
		from = 0
	case k.symmetric:
		from, to = min(from, to), max(from, to)
	}
	return k.count * int(scrambled(k.salt+uint64(from<<8+to))%4) / 3
}

// holder returns the place that has element i of a block-cyclic array.
func (k *modelCall) holder(i int) int { return (k.offset + i) / k.block % k.places }

// blocks returns the lengths of the blocks of a place's dst and src. A buffer that it ignores has none.
func (k *modelCall) blocks(place int) (dst, src []int) {
	from, to := make([]int, k.places), make([]int, k.places)
	for other := range k.places {
		from[other], to[other] = k.length(other, place), k.length(place, other)
	}
	dst, src = []int{from[place]}, []int{to[place]}
	if k.block > 0 {
		src[0] = 0
		for i := range k.count {
			if k.holder(i) == place {
				src[0]++
			}
		}
		dst[0] = 1
		if k.is("scan", "exscan") {
			dst[0] = src[0]
		}
	}
	if k.is("gather", "allgather", "alltoall") {
		dst = from
	}
	if k.is("scatter", "reducescatter", "alltoall") {
		src = to
	}
	if k.is("barrier") || place != k.root && k.is("reduce", "gather") {
		dst = nil
	}
	if k.is("barrier") || place != k.root && k.is("broadcast", "scatter") {
		src = nil
	}
	return dst, src
}

// A modelRun is the data of one run of a call.
type modelRun[T comparable] struct {
	*modelCall
	modelOp[T]
	value func(uint64) T
	run   int
}

func (m modelRun[T]) input(place, block, i int) T {
	return m.value(scrambled(scrambled(m.salt+uint64(m.run<<20+place<<10+block)) + uint64(i)))
}

func (m modelRun[T]) lifted(place, block, i int) T {
	if m.lift == nil {
		return m.input(place, block, i)
	}
	return m.lift(place, m.input(place, block, i))
}

// output calls set for each element that the call writes in a block of a place's dst, which is n long.
func (m modelRun[T]) output(place, block, n int, set func(i int, x T)) {
	from, fromBlock := block, 0
	switch {
	case m.block > 0:
		m.cyclicOutput(place, set)
		return
	case m.is("broadcast"):
		from = m.root
	case m.is("scatter"):
		from, fromBlock = m.root, place
	case m.is("alltoall", "reducescatter"):
		fromBlock = place
	case m.is("shift"):
		from = (place + m.places - 1) % m.places
	}
	if !m.reduces() {
		for i := range n {
			set(i, m.input(from, fromBlock, i))
		}
		return
	}
	operands := make([]T, m.places)
	if m.is("scan") {
		operands = operands[:place+1]
	} else if m.is("exscan") {
		operands = operands[:place]
	}
	for i := 0; i < n && len(operands) > 0; i++ {
		for other := range operands {
			operands[other] = m.lifted(other, fromBlock, i)
		}
		if m.mean != nil {
			set(i, m.mean(operands))
			continue
		}
		sum := operands[0]
		for _, x := range operands[1:] {
			sum = m.combine(sum, x)
		}
		set(i, sum)
	}
}

func (m modelRun[T]) cyclicOutput(place int, set func(i int, x T)) {
	var sum T
	taken := make([]int, m.places)
	for i := range m.count {
		holder, before := m.holder(i), sum
		sum = m.lifted(holder, 0, taken[holder])
		if i > 0 {
			sum = m.combine(before, sum)
		}
		switch {
		case m.is("allreduce", "reduce"):
			set(0, sum)
		case holder != place:
		case m.is("scan"):
			set(taken[holder], sum)
		case i > 0:
			set(taken[holder], before)
		}
		taken[holder]++
	}
}
