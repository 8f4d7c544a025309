package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tutti/tutti/comm"
)

// batches is how many exchanges check a tree's edges. In one, the messages would take six times the graph's memory.
const batches = 16

// A claim tells the owner of an edge's far end the distance of its near end.
type claim struct {
	edge
	distance int32
}

// A validator checks trees by Graph500's rules. They leave no room for a cycle, since distances fall toward the root.
type validator struct {
	graph *graph
	mail  *mailbox[claim]
}

func newValidator(g *graph) validator { return validator{g, newMailbox[claim](g.comm, g.protocol)} }

// findFault is a collective. On every rank it returns the same thing that is wrong with t, or "" if nothing is.
func (v validator) findFault(ctx context.Context, t *tree) (string, error) {
	var fault string
	for row := range v.graph.rows() {
		fault = cmp.Or(fault, v.vertexFault(t, row))
	}
	for batch := range batches {
		claims, err := v.exchangeClaims(ctx, t, batch)
		if err != nil {
			return "", err
		}
		for i := 0; i < len(claims) && fault == ""; i++ {
			fault = v.edgeFault(t, claims[i])
		}
	}
	return firstOfAllRanks(ctx, v.graph.comm, fault)
}

// vertexFault applies the rules that need no other rank.
func (v validator) vertexFault(t *tree, row int) string {
	self, parent, distance := v.graph.vertexAt(row), t.parent[row], t.distance[row]
	switch {
	case self == t.root && parent != self:
		return "the root is not its own parent"
	case self == t.root && distance != 0:
		return fmt.Sprintf("the root is at distance %d", distance)
	case parent == nobody && distance != unreached:
		return fmt.Sprintf("vertex %d is at distance %d but has no parent", self, distance)
	case parent != nobody && distance == unreached:
		return fmt.Sprintf("vertex %d has parent %d but is unreached", self, parent)
	case parent != nobody && self != t.root && !slices.Contains(v.graph.neighbours(self), parent):
		return fmt.Sprintf("no edge joins vertex %d to its parent %d", self, parent)
	}
	return ""
}

// exchangeClaims sends a claim along every edge of the rows in one batch.
func (v validator) exchangeClaims(ctx context.Context, t *tree, batch int) ([]claim, error) {
	g := v.graph
	for row := batch * g.rows() / batches; row < (batch+1)*g.rows()/batches; row++ {
		from := g.vertexAt(row)
		for _, to := range g.neighbours(from) {
			v.mail.post(g.owner(to), claim{edge{from, to}, t.distance[row]})
		}
	}
	return v.mail.exchange(ctx)
}

// edgeFault applies the rules that compare an edge's ends. Each edge comes here twice, once from either end.
func (v validator) edgeFault(t *tree, c claim) string {
	row := v.graph.row(c.to)
	near, far := int64(c.distance), int64(t.distance[row])
	switch {
	case c.distance != unreached && t.distance[row] == unreached:
		return fmt.Sprintf("vertex %d is unreached, but its neighbour %d is at distance %d", c.to, c.from, near)
	case c.from == t.parent[row] && c.to != t.root && far != near+1:
		return fmt.Sprintf("vertex %d is at distance %d, but its parent %d is at %d", c.to, far, c.from, near)
	case c.distance != unreached && far > near+1:
		return fmt.Sprintf("vertex %d is at distance %d, but its neighbour %d is at %d", c.to, far, c.from, near)
	}
	return ""
}

// firstOfAllRanks returns the text of the lowest rank that has any.
func firstOfAllRanks(ctx context.Context, c *comm.Comm, text string) (string, error) {
	var inbox comm.Inbox[byte]
	if err := c.Do(ctx, inbox.AllGather([]byte(text))); err != nil {
		return "", err
	}
	for _, part := range inbox.Parts {
		if len(part) > 0 {
			return string(part), nil
		}
	}
	return "", nil
}
