package comm

import "context"

// A rank beyond a grid holds a nil *Grid, on which a promoted method would panic. So each is spelled out.

func (g *Grid) comm() *Comm {
	if g == nil {
		return nil
	}
	return g.Comm
}

// Rank is [Comm.Rank].
func (g *Grid) Rank() int { return g.comm().Rank() }

// Size is [Comm.Size].
func (g *Grid) Size() int { return g.comm().Size() }

// Group is [Comm.Group].
func (g *Grid) Group() Group { return g.comm().Group() }

// Do is [Comm.Do].
func (g *Grid) Do(ctx context.Context, calls ...Call) error { return g.comm().Do(ctx, calls...) }

// Start is [Comm.Start].
func (g *Grid) Start(ctx context.Context, calls ...Call) *Request {
	return g.comm().Start(ctx, calls...)
}

// Prepare is [Comm.Prepare].
func (g *Grid) Prepare(calls ...Call) (*Prepared, error) { return g.comm().Prepare(calls...) }

// SetSendBuffer is [Comm.SetSendBuffer].
func (g *Grid) SetSendBuffer(ctx context.Context, bytes int) error {
	return g.comm().SetSendBuffer(ctx, bytes)
}

// Split is [Comm.Split].
func (g *Grid) Split(ctx context.Context, color, key int) (*Comm, error) {
	return g.comm().Split(ctx, color, key)
}

// SplitByHost is [Comm.SplitByHost].
func (g *Grid) SplitByHost(ctx context.Context) (*Comm, error) { return g.comm().SplitByHost(ctx) }

// Dup is [Comm.Dup].
func (g *Grid) Dup(ctx context.Context) (*Comm, error) { return g.comm().Dup(ctx) }

// Create is [Comm.Create].
func (g *Grid) Create(ctx context.Context, group Group) (*Comm, error) {
	return g.comm().Create(ctx, group)
}

// Grid is [Comm.Grid].
func (g *Grid) Grid(ctx context.Context, dims []int, periodic []bool) (*Grid, error) {
	return g.comm().Grid(ctx, dims, periodic)
}

// Close is [Comm.Close].
func (g *Grid) Close() error { return g.comm().Close() }

// Finalize is [Comm.Finalize].
func (g *Grid) Finalize(ctx context.Context) error { return g.comm().Finalize(ctx) }

// Abort is [Comm.Abort].
func (g *Grid) Abort(cause error) { g.comm().Abort(cause) }

// Err is [Comm.Err].
func (g *Grid) Err() error { return g.comm().Err() }

// Done is [Comm.Done].
func (g *Grid) Done() <-chan struct{} { return g.comm().Done() }

// Images is [Comm.Images].
func (g *Grid) Images(ctx context.Context, n int) (*Images, error) { return g.comm().Images(ctx, n) }
