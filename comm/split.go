package comm

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc64"
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
)

// NoColor is the color of a rank that joins none of the communicators of a [Comm.Split].
const NoColor = math.MinInt32

// Split divides the ranks into new communicators, one for each color from 0, and returns this rank's. Its ranks are ordered by key,
// and then as in c. Split is a collective, so a rank with [NoColor] calls it too, and gets nil and no error.
//
// The new communicator shares c's connections, but no message crosses between the two, and each fails on its own.
// It stays open when c is closed, unless c is the job's first communicator. Close it when it is no longer needed.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	var argErr error
	if color < 0 && color != NoColor {
		argErr = call.Invalid("the color is %d; give one from 0, or NoColor to join none", color)
	}
	return c.split(ctx, "split", splitRequest{Color: int64(color), Key: int64(key)}, argErr)
}

// SplitByHost is [Comm.Split] into the ranks that share a host, in the same order.
// Containers with networks of their own count as different hosts.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	e := c.inner.Engine()
	return c.split(ctx, "split", splitRequest{Color: int64(e.Places[e.Rank].Host)}, nil)
}

// Dup is [Comm.Split] with all ranks in the same order. Give one to a library, and its messages cannot be confused with yours.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	return c.split(ctx, "dup", splitRequest{}, nil)
}

// Create is [Comm.Split] into the ranks of a group, in its order. A rank outside the group gets nil and no error.
// Ranks may give different groups, if all members of each group give that same group.
func (c *Comm) Create(ctx context.Context, g Group) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	var argErr error
	if outside, err := g.Difference(c.Group()); err != nil || outside.Size() > 0 {
		argErr = call.Invalid("the group has ranks that this communicator lacks; make it from this one's Group")
	}
	req := splitRequest{Color: NoColor}
	// Not g.Rank, since in a Local job the group may be another rank's.
	if rank := g.find(c.inner.Engine().Rank); rank != NoRank {
		req = splitRequest{Color: int64(g.ranks[0]), Key: int64(rank), Size: int64(g.Size()), Digest: digest(g.ranks)}
	}
	return c.split(ctx, "create", req, argErr)
}

// A splitRequest says which new communicator a rank wants to be in.
type splitRequest struct {
	Color, Key int64
	// If Size is not 0, so many ranks must have this color, and all the same digest.
	Size    int64
	Digest  uint64
	Context int64 // the context id that this rank has reserved for it
}

func digest(what ...any) uint64 {
	return crc64.Checksum(fmt.Appendln(nil, what...), crc64.MakeTable(crc64.ISO))
}

// split exchanges the ranks' requests, and forms this rank's communicator. argErr says why its arguments are invalid.
func (c *Comm) split(ctx context.Context, op string, own splitRequest, argErr error) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	var child *engine.Comm
	if argErr == nil && own.Color != NoColor {
		var id uint32
		child, id, argErr = c.inner.Propose(own.Color)
		own.Context = int64(id)
	}
	requests, err := gatherArgs(ctx, c, op, own, argErr)
	if err == nil {
		err = c.checkSplit(op, requests)
	}
	if child == nil {
		return nil, err
	}
	if err != nil {
		child.Withdraw(c.inner)
		return nil, err
	}
	var members []engine.Member
	for rank, req := range requests {
		if req.Color == own.Color {
			members = append(members, engine.Member{Rank: rank, Context: uint32(req.Context)})
		}
	}
	slices.SortStableFunc(members, func(a, b engine.Member) int { return cmp.Compare(requests[a.Rank].Key, requests[b.Rank].Key) })
	child.Form(c.inner, members)
	return &Comm{inner: child}, nil
}

// checkSplit gives the same result on every rank.
func (c *Comm) checkSplit(op string, requests []splitRequest) error {
	first, count := map[int64]int{}, map[int64]int64{}
	for rank, req := range requests {
		count[req.Color]++
		if count[req.Color] == 1 {
			first[req.Color] = rank
		}
	}
	for rank, req := range requests {
		const advice = "give all its ranks the same arguments"
		switch other := first[req.Color]; {
		case req.Color == NoColor:
		case req.Size != requests[other].Size || req.Digest != requests[other].Digest:
			return c.errorIn(op, fmt.Errorf("%w: ranks %d and %d ask for different communicators; %s", ErrMismatch, other, rank, advice))
		case req.Size != 0 && req.Size != count[req.Color]:
			return c.errorIn(op, fmt.Errorf("%w: rank %d asks for a communicator of %d ranks, and %d ask to be in it; %s",
				ErrMismatch, rank, req.Size, count[req.Color], advice))
		}
	}
	return nil
}
