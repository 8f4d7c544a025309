package algo

import (
	"slices"

	"github.com/tutti/tutti/internal/sched"
)

const noParent = -1

// A tree is one rank's place in a tree. Children are in the order in which a reduction hears from them.
type tree struct {
	parent   int
	children []int
}

// A forest returns a rank's place in each of the trees that share a call's data.
type forest func(*sched.Builder) []tree

// treeMethods returns every collective that can be done on the trees of f.
// split says whether each tree's share goes whole, or as a pipeline of segments.
func treeMethods(split sched.Split, f forest, order sched.Order) sched.Methods {
	methods := sched.Methods{
		sched.AllReduce: {Write: allReduceOn(split, f), Split: split, Order: order},
		sched.Reduce:    {Write: reduceOn(split, f), Split: split, Order: order},
		sched.Broadcast: {Write: broadcastOn(split, f), Split: split},
	}
	if split == sched.Whole {
		methods[sched.Barrier] = sched.Method{Write: barrierOn(f)}
	}
	return methods
}

func broadcastOn(split sched.Split, f forest) func(*sched.Builder) {
	return func(s *sched.Builder) {
		eachPart(s, split, f, func(t tree, i, n int) { t.down(s, s.Out.Part(i, n)) })
	}
}

func reduceOn(split sched.Split, f forest) func(*sched.Builder) {
	return func(s *sched.Builder) {
		sum := rootedSum(s)
		eachPart(s, split, f, func(t tree, i, n int) { t.up(s, sum.Part(i, n), s.In.Part(i, n)) })
	}
}

// rootedSum returns where a rank adds up in a reduce, which has an output only on the root.
func rootedSum(s *sched.Builder) sched.Span {
	if s.Rank == s.Root {
		return s.Out
	}
	return s.Scratch(s.Count)
}

func allReduceOn(split sched.Split, f forest) func(*sched.Builder) {
	return func(s *sched.Builder) {
		eachPart(s, split, f, func(t tree, i, n int) {
			t.up(s, s.Out.Part(i, n), s.In.Part(i, n))
			t.down(s, s.Out.Part(i, n))
		})
	}
}

func barrierOn(f forest) func(*sched.Builder) {
	return func(s *sched.Builder) {
		t := f(s)[0]
		t.arrive(s)
		t.toChildren(s, s.Out)
	}
}

// arrive waits in a barrier for the ranks below, and then for word from above.
func (t tree) arrive(s *sched.Builder) {
	for _, child := range t.children {
		s.Recv(child, s.Out)
	}
	s.Fence()
	if t.parent != noParent {
		s.Send(t.parent, s.Out)
		s.Recv(t.parent, s.Out)
		s.Fence()
	}
}

// eachPart cuts the data into n parts and deals them out to the trees.
func eachPart(s *sched.Builder, split sched.Split, f forest, write func(t tree, i, n int)) {
	trees := f(s)
	n := len(trees)
	if split == sched.BySegment {
		n *= turns(s, len(trees))
	}
	for i := range n {
		write(trees[i%len(trees)], i, n)
	}
}

// turns returns how many segments each of some pipelines takes if they share the data.
func turns(s *sched.Builder, pipelines int) int { return max(s.Count-1, 0)/s.Segment/pipelines + 1 }

// up combines own with the children's sums and passes that on. The root is left with the total in sum.
func (t tree) up(s *sched.Builder, sum, own sched.Span) {
	for _, child := range t.children {
		s.RecvReduce(child, sum, own)
		own = sum
	}
	if t.parent == noParent {
		s.Copy(sum, own)
	} else {
		s.Send(t.parent, own)
	}
}

// down spreads the root's data.
func (t tree) down(s *sched.Builder, data sched.Span) {
	if t.parent != noParent {
		s.Recv(t.parent, data)
	}
	t.toChildren(s, data)
}

// toChildren serves the last child first, since it has the most ranks below it.
func (t tree) toChildren(s *sched.Builder, data sched.Span) {
	children := slices.Clone(t.children)
	slices.Reverse(children)
	if s.OneHost && len(children) > 1 {
		s.Multicast(children, same(data))
		return
	}
	for _, child := range children {
		s.Send(child, data)
	}
}
