package comm

import "context"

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
