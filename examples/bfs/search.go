package main

import (
	"context"
	"math"
	"slices"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// The parent and the distance of a vertex that a search has not reached.
const (
	nobody    vertex = math.MaxUint32
	unreached int32  = -1
)

// A tree is what a search found out about one rank's vertices, by row.
type tree struct {
	root     vertex
	parent   []vertex
	distance []int32
}

// A searcher keeps its memory from level to level, and from search to search.
type searcher struct {
	graph    *graph
	tree     tree
	frontier []vertex // those of this rank's vertices that the last level reached
	mail     *mailbox[edge]
}

func newSearcher(g *graph) *searcher {
	return &searcher{
		graph: g,
		tree:  tree{parent: make([]vertex, g.rows()), distance: make([]int32, g.rows())},
		mail:  newMailbox[edge](g.comm, g.protocol),
	}
}

// search is a collective. Its tree is valid until the next search.
func (s *searcher) search(ctx context.Context, root vertex) (*tree, error) {
	s.start(root)
	for distance := int32(1); ; distance++ {
		if err := s.advance(ctx, distance); err != nil {
			return nil, err
		}
		growing, err := comm.AllReduceOne(ctx, s.graph.comm, len(s.frontier) > 0, op.LogicalOr)
		if err != nil || !growing {
			return &s.tree, err
		}
	}
}

func (s *searcher) start(root vertex) {
	s.tree.root, s.frontier = root, s.frontier[:0]
	for row := range s.graph.rows() {
		s.tree.parent[row], s.tree.distance[row] = nobody, unreached
	}
	if s.graph.owns(root) {
		s.visit(edge{root, root}, 0)
	}
}

// advance sends each edge that leaves the frontier to the owner of its far end, and so finds the next frontier.
func (s *searcher) advance(ctx context.Context, distance int32) error {
	for _, from := range s.frontier {
		for _, to := range s.graph.neighbours(from) {
			s.mail.post(s.graph.owner(to), edge{from, to})
		}
	}
	arrived, err := s.mail.exchange(ctx)
	if err != nil {
		return err
	}
	s.frontier = s.frontier[:0]
	for _, e := range arrived {
		s.visit(e, distance)
	}
	return nil
}

// visit adds e to the tree if it is the first edge to reach its far end.
func (s *searcher) visit(e edge, distance int32) {
	if row := s.graph.row(e.to); s.tree.distance[row] == unreached {
		s.tree.parent[row], s.tree.distance[row] = e.from, distance
		s.frontier = append(s.frontier, e.to)
	}
}

// chooseRoots is a collective. It takes vertices in an order that depends on the seed alone, and skips the isolated
// ones, until it has count or there are no more.
func chooseRoots(ctx context.Context, g *graph, k kronecker, count int) ([]vertex, error) {
	var roots []vertex
	for i := 0; i < k.vertices() && len(roots) < count; i++ {
		v := vertex(k.random(forRoots).shuffle(uint64(i), k.scale))
		joined := g.owns(v) && slices.ContainsFunc(g.neighbours(v), func(other vertex) bool { return other != v })
		joined, err := comm.AllReduceOne(ctx, g.comm, joined, op.LogicalOr)
		if err != nil {
			return nil, err
		}
		if joined {
			roots = append(roots, v)
		}
	}
	return roots, nil
}
