package comm

import (
	"context"
	"slices"

	"github.com/tutti/tutti/internal/engine/call"
)

// A Grid is a communicator whose ranks are arranged on a Cartesian grid in row-major order: the last coordinate varies fastest.
// It has the communicator's most common methods, and [Grid.Comm] gives the rest.
type Grid struct {
	comm     *Comm
	dims     []int
	periodic []bool
}

// Grid arranges c's lowest ranks, in order, on a grid with these dimensions; [Dims] finds balanced ones.
// periodic says which axes wrap round, and nil means none. Like [Comm.Split] it is a collective that makes a
// communicator, and a rank beyond the grid gets nil and no error.
func (c *Comm) Grid(ctx context.Context, dims []int, periodic []bool) (*Grid, error) {
	g := &Grid{dims: slices.Clone(dims), periodic: make([]bool, len(dims))}
	copy(g.periodic, periodic)
	var argErr error
	if periodic != nil && len(periodic) != len(dims) {
		argErr = call.Invalid("there are %d dimensions and %d values of periodic; give one for each, or nil", len(dims), len(periodic))
	}
	size := 1
	for axis, n := range dims {
		if n < 1 {
			argErr = call.Invalid("dimension %d is %d; give 1 or more, or let Dims choose it first", axis, n)
			break
		}
		if n > c.Size()/size {
			argErr = call.Invalid("a grid of %v does not fit a communicator of %d; give dimensions whose product is no more, as Dims does", dims, c.Size())
			break
		}
		size *= n
	}
	req := splitRequest{Size: int64(size), Digest: digest(g.dims, g.periodic)}
	if c.Rank() >= size {
		req.Color = NoColor
	}
	return g.on(c.split(ctx, "grid", req, argErr))
}

// on gives the grid the result of a split. That is nil on a rank beyond the grid.
func (g *Grid) on(c *Comm, err error) (*Grid, error) {
	g.comm = c
	if c == nil {
		return nil, err
	}
	return g, nil
}

// Sub cuts the grid into smaller ones that have only the axes for which keep is true, such as its rows or columns,
// and returns this rank's. It is a collective that makes a communicator.
func (g *Grid) Sub(ctx context.Context, keep ...bool) (*Grid, error) {
	if !g.exists() {
		return nil, errNoGrid()
	}
	if len(keep) != len(g.dims) {
		return new(Grid).on(g.comm.split(ctx, "grid", splitRequest{}, call.Invalid("the grid has %d axes and keep has %d; give one for each", len(g.dims), len(keep))))
	}
	sub, req := new(Grid), splitRequest{Size: 1, Digest: digest(keep)}
	for axis, x := range g.Coords(g.Rank()) {
		n := g.dims[axis]
		req.Color *= int64(n)
		if keep[axis] {
			sub.dims, sub.periodic, req.Size = append(sub.dims, n), append(sub.periodic, g.periodic[axis]), req.Size*int64(n)
		} else {
			req.Color += int64(x)
		}
	}
	return sub.on(g.comm.split(ctx, "grid", req, nil))
}

func (g *Grid) exists() bool { return g.Comm().usable() }

func errNoGrid() error {
	return invalid("grid", "there is no grid; get one from Comm.Grid, which gives nil to a rank beyond it")
}

// Dims returns the number of ranks along each axis.
func (g *Grid) Dims() []int {
	if !g.exists() {
		return nil
	}
	return slices.Clone(g.dims)
}

// Periodic returns whether each axis wraps round.
func (g *Grid) Periodic() []bool {
	if !g.exists() {
		return nil
	}
	return slices.Clone(g.periodic)
}

// Coords returns the coordinates of a rank, or nil if the grid has no such rank.
func (g *Grid) Coords(rank int) []int {
	if !g.exists() || rank < 0 || rank >= g.Size() {
		return nil
	}
	coords := make([]int, len(g.dims))
	for axis, n := range slices.Backward(g.dims) {
		coords[axis], rank = rank%n, rank/n
	}
	return coords
}

// RankAt returns the rank at some coordinates. They wrap round on a periodic axis; past the end of another it returns [NoRank].
func (g *Grid) RankAt(coords ...int) (int, error) {
	switch {
	case !g.exists():
		return NoRank, errNoGrid()
	case len(coords) != len(g.dims):
		return NoRank, g.comm.invalid("grid", "the grid has %d axes, and there are %d coordinates; give one for each", len(g.dims), len(coords))
	}
	return g.rankAt(coords), nil
}

func (g *Grid) rankAt(coords []int) (rank int) {
	for axis, x := range coords {
		n := g.dims[axis]
		if !g.periodic[axis] && (x < 0 || x >= n) {
			return NoRank
		}
		rank = rank*n + (x%n+n)%n
	}
	return rank
}

// Shift returns the ranks that this one receives from and sends to when all data moves some steps along an axis.
// Past the end of an axis that is not periodic it gives [NoRank], with which a send or receive does nothing.
func (g *Grid) Shift(axis, steps int) (from, to int, err error) {
	switch {
	case !g.exists():
		return NoRank, NoRank, errNoGrid()
	case axis < 0 || axis >= len(g.dims):
		return NoRank, NoRank, g.comm.invalid("grid", "a grid of %v has no axis %d; count the axes from 0", g.dims, axis)
	case g.periodic[axis]:
		steps %= g.dims[axis]
	}
	behind, ahead := g.Coords(g.Rank()), g.Coords(g.Rank())
	behind[axis] -= steps
	ahead[axis] += steps
	return g.rankAt(behind), g.rankAt(ahead), nil
}

// Comm returns the grid's communicator, or nil on a rank beyond the grid.
func (g *Grid) Comm() *Comm {
	if g == nil {
		return nil
	}
	return g.comm
}

// Rank is [Comm.Rank].
func (g *Grid) Rank() int { return g.Comm().Rank() }

// Size is [Comm.Size].
func (g *Grid) Size() int { return g.Comm().Size() }

// Do is [Comm.Do].
func (g *Grid) Do(ctx context.Context, calls ...Call) error { return g.Comm().Do(ctx, calls...) }

// Start is [Comm.Start].
func (g *Grid) Start(ctx context.Context, calls ...Call) *Request {
	return g.Comm().Start(ctx, calls...)
}

// Prepare is [Comm.Prepare].
func (g *Grid) Prepare(calls ...Call) (*Prepared, error) { return g.Comm().Prepare(calls...) }

// Close is [Comm.Close].
func (g *Grid) Close() error { return g.Comm().Close() }
