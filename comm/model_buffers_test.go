package comm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
)

// This file gives the calls of random programs their memory, which each rank arranges as it likes.

// A modelStep is one rank's part in one call of a random program.
type modelStep struct {
	calls func() []comm.Call
	// fill writes the inputs of a run, and returns the check of its outcome.
	fill func(run int) (check func() error)
	// snapshot copies the step's memory, and returns a check that it has not changed since.
	snapshot func() (check func() error)
}

// A modelSlice is one slice that a call is given, as a stretch of its place's memory.
type modelSlice struct {
	from, to int
	layout   layout.Layout
	picks    []int // where in memory its elements are
}

// A modelBuffer is a dst or a src: one slice, or one for each part.
type modelBuffer struct {
	slices []modelSlice
	blocks [][]int // the picks, by block
	laid   bool    // it has layouts
}

// A modelPlace is the memory of a rank or an image. Gaps and holes show stray writes.
type modelPlace[T comparable] struct {
	place    int
	size     int
	memory   []T
	dst, src modelBuffer
	inbox    comm.Inbox[T]
}

// newSlice takes memory for n elements, which are scattered if it is laid.
func (p *modelPlace[T]) newSlice(own *rand.Rand, n int, laid bool) modelSlice {
	cell, stride, start := layout.Of[T](), 1, 0
	if laid {
		stride, start = 1+own.IntN(3), own.IntN(3)
	}
	s := modelSlice{from: p.size + 1, to: p.size + 1 + start + n*stride, picks: make([]int, n)}
	p.size = s.to + 1
	for i := range s.picks {
		s.picks[i] = s.from + start + i*stride
	}
	bytes := int(unsafe.Sizeof(*new(T)))
	switch form := own.IntN(3); {
	case !laid:
	case form == 0 && n > 0:
		slices.Reverse(s.picks)
		s.layout = layout.Vector(n, 1, -stride, cell).At((s.picks[0] - s.from) * bytes)
	case form == 1 && n < 1000:
		own.Shuffle(n, func(i, j int) { s.picks[i], s.picks[j] = s.picks[j], s.picks[i] })
		s.layout = layout.Indexed(slices.Repeat([]int{1}, n), s.picks, cell).At(-s.from * bytes)
	default:
		s.layout = layout.Vector(n, 1, stride, cell).At(start * bytes)
	}
	return s
}

// newBuffer takes memory for blocks of these lengths, and for spare elements after them.
func (p *modelPlace[T]) newBuffer(own *rand.Rand, lengths []int, parted bool, spare int) modelBuffer {
	b := modelBuffer{blocks: make([][]int, len(lengths)), laid: lengths != nil && own.IntN(4) == 0}
	if parted {
		b.slices = make([]modelSlice, len(lengths))
		for _, i := range own.Perm(len(lengths)) {
			b.slices[i] = p.newSlice(own, lengths[i], b.laid)
			b.blocks[i] = b.slices[i].picks
		}
		return b
	}
	total := spare
	for _, n := range lengths {
		total += n
	}
	b.slices = []modelSlice{p.newSlice(own, total, b.laid)}
	rest := b.slices[0].picks
	for i, n := range lengths {
		b.blocks[i], rest = rest[:n], rest[n:]
	}
	return b
}

// block returns one block of b as a buffer, for a call in place.
func (b modelBuffer) block(i int, parted bool) modelBuffer {
	own := modelBuffer{blocks: b.blocks[i:][:1], laid: b.laid}
	switch picks := b.blocks[i]; {
	case parted:
		own.slices = b.slices[i:][:1]
	case len(picks) == 0 || b.laid:
		return modelBuffer{}
	default:
		own.slices = []modelSlice{{from: picks[0], to: picks[0] + len(picks)}}
	}
	return own
}

func (k *modelCall) parted() (dst, src bool) {
	return k.uneven && k.is("gather", "allgather", "alltoall"), k.uneven && k.is("scatter", "reducescatter", "alltoall")
}

func newModelPlace[T comparable](k *modelCall, place int, own *rand.Rand) *modelPlace[T] {
	p := &modelPlace[T]{place: place}
	dst, src := k.blocks(place)
	partedDst, partedSrc := k.parted()
	spare := 0
	if k.is("shift") {
		spare = own.IntN(3) // the message is then short
	}
	p.dst, p.src = p.newBuffer(own, dst, partedDst, spare), p.newBuffer(own, src, partedSrc, 0)
	if dst != nil && src != nil && !k.inbox && (k.is("broadcast") || own.IntN(3) == 0) {
		var shared modelBuffer
		switch {
		case k.is("gather", "allgather"):
			shared = p.dst.block(place, partedDst)
			if shared.slices != nil {
				p.src = shared
			}
		case k.is("scatter", "reducescatter"):
			shared = p.src.block(place, partedSrc)
			if shared.slices != nil {
				p.dst = shared
			}
		case slices.Equal(dst, src):
			p.dst = p.src
		}
	}
	p.memory = make([]T, p.size)
	return p
}

func (p *modelPlace[T]) slices(b modelBuffer) (whole []T, parts [][]T, layouts []layout.Layout) {
	for _, s := range b.slices {
		whole = p.memory[s.from:s.to]
		parts = append(parts, whole)
		if b.laid {
			layouts = append(layouts, s.layout)
		}
	}
	return whole, parts, layouts
}

func (p *modelPlace[T]) calls(m modelRun[T]) []comm.Call {
	dst, dstParts, into := p.slices(p.dst)
	src, srcParts, from := p.slices(p.src)
	o, kind := m.at(p.place), m.kind
	if m.reproducible {
		o = o.Reproducible()
	}
	if m.inbox {
		kind, into = "inbox "+kind, nil
	} else if m.uneven {
		kind += "v"
	}
	left, tag := (p.place+m.places-1)%m.places, int(m.salt%3)
	call := map[string]func() comm.Call{
		"allreduce":       func() comm.Call { return comm.AllReduce(dst, src, o) },
		"reduce":          func() comm.Call { return comm.Reduce(dst, src, o, m.root) },
		"reducescatter":   func() comm.Call { return comm.ReduceScatter(dst, src, o) },
		"scan":            func() comm.Call { return comm.Scan(dst, src, o) },
		"exscan":          func() comm.Call { return comm.ExScan(dst, src, o) },
		"broadcast":       func() comm.Call { return comm.Broadcast(dst, m.root) },
		"gather":          func() comm.Call { return comm.Gather(dst, src, m.root) },
		"scatter":         func() comm.Call { return comm.Scatter(dst, src, m.root) },
		"allgather":       func() comm.Call { return comm.AllGather(dst, src) },
		"alltoall":        func() comm.Call { return comm.AllToAll(dst, src) },
		"barrier":         comm.Barrier,
		"shift":           func() comm.Call { return comm.Recv(dst, left, tag) },
		"gatherv":         func() comm.Call { return comm.GatherV(dstParts, src, m.root) },
		"scatterv":        func() comm.Call { return comm.ScatterV(dst, srcParts, m.root) },
		"allgatherv":      func() comm.Call { return comm.AllGatherV(dstParts, src) },
		"alltoallv":       func() comm.Call { return comm.AllToAllV(dstParts, srcParts) },
		"reducescatterv":  func() comm.Call { return comm.ReduceScatterV(dst, srcParts, o) },
		"inbox broadcast": func() comm.Call { return p.inbox.Broadcast(src, m.root) },
		"inbox gather":    func() comm.Call { return p.inbox.Gather(src, m.root) },
		"inbox scatter":   func() comm.Call { return p.inbox.Scatter(srcParts, m.root) },
		"inbox allgather": func() comm.Call { return p.inbox.AllGather(src) },
		"inbox alltoall":  func() comm.Call { return p.inbox.AllToAll(srcParts) },
		"inbox shift":     func() comm.Call { return p.inbox.Recv(left, tag) },
	}[kind]()
	if into != nil {
		call = call.Into(into...)
	}
	if !m.is("shift") {
		if from != nil {
			call = call.From(from...)
		}
		return []comm.Call{call}
	}
	send := comm.Send(src, (p.place+1)%m.places, tag)
	if from != nil {
		send = send.From(from...)
	}
	if m.salt>>8%2 == 0 {
		return []comm.Call{call, send}
	}
	return []comm.Call{send, call}
}

func (p *modelPlace[T]) fill(m modelRun[T]) (check func() error) {
	for i := range p.memory {
		p.memory[i] = m.input(p.place, 1000, i)
	}
	for block, picks := range p.src.blocks {
		for i, at := range picks {
			p.memory[at] = m.input(p.place, block, i)
		}
	}
	expected := slices.Clone(p.memory)
	var parts [][]T
	for block, picks := range p.dst.blocks {
		set := func(i int, x T) { expected[picks[i]] = x }
		if m.inbox {
			parts = append(parts, make([]T, len(picks)))
			set = func(i int, x T) { parts[block][i] = x }
		}
		m.output(p.place, block, len(picks), set)
	}
	return func() error {
		for i := range expected {
			if p.memory[i] != expected[i] {
				return fmt.Errorf("run %d of %v on %T with %v: at place %d, element %d is %v, not %v",
					m.run, m.modelCall, expected, m.at(0), p.place, i, p.memory[i], expected[i])
			}
		}
		if !slices.EqualFunc(p.inbox.Parts, parts, slices.Equal) || !slices.Equal(p.inbox.Data, slices.Concat(parts...)) {
			return fmt.Errorf("run %d of %v on %T: the inbox is wrong", m.run, m.modelCall, expected)
		}
		return nil
	}
}

func (k *modelCall) modified(call comm.Call) comm.Call {
	if k.entry != comm.MySync || k.exit != comm.MySync {
		call = call.Sync(k.entry, k.exit)
	}
	if k.block > 0 {
		call = call.Cyclic(k.block, k.offset)
	}
	return call.Using(k.algorithm)
}

func (t modelType[T]) step(k modelCall, shared, own *rand.Rand) modelStep {
	m := modelRun[T]{modelCall: &k, modelOp: pick(shared, t.ops), value: t.value}
	if m.mean != nil && (k.block > 0 || k.is("scan", "exscan")) {
		m.modelOp = t.ops[0]
	}
	k.algorithm = k.randomAlgorithm(shared, m.ordered)
	var places []*modelPlace[T]
	for i := range k.ownCount {
		places = append(places, newModelPlace[T](&k, k.first+i, own))
	}
	modifiesEach := own.IntN(2) == 0 || k.images == nil
	calls := func() (calls []comm.Call) {
		for _, p := range places {
			calls = append(calls, p.calls(m)...)
			if modifiesEach {
				calls[len(calls)-1] = k.modified(calls[len(calls)-1])
			}
		}
		switch {
		case k.images == nil:
			return calls
		case modifiesEach:
			return []comm.Call{k.images.Merge(calls...)}
		}
		return []comm.Call{k.modified(k.images.Merge(calls...))}
	}
	return modelStep{
		calls: calls,
		fill: func(run int) func() error {
			m := m
			m.run = run
			return checkEach(places, func(p *modelPlace[T]) func() error { return p.fill(m) })
		},
		snapshot: func() func() error { return checkEach(places, (*modelPlace[T]).snapshot) },
	}
}

func (p *modelPlace[T]) snapshot() (check func() error) {
	held := slices.Clone(p.memory)
	return func() error {
		if !slices.Equal(p.memory, held) {
			return fmt.Errorf("a buffer of %d elements was written after its call had failed", len(held))
		}
		return nil
	}
}

// checkEach prepares a check of each item now, and returns a check that gives the first of their failures.
func checkEach[T any](items []T, prepare func(T) (check func() error)) (check func() error) {
	var checks []func() error
	for _, item := range items {
		checks = append(checks, prepare(item))
	}
	return func() error {
		for _, check := range checks {
			if err := check(); err != nil {
				return err
			}
		}
		return nil
	}
}
