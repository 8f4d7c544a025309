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

// Split makes a communicator for each color from 0, and returns this rank's. Its ranks are in the order of their keys, and for
// equal keys in their order here. It is a collective, so a rank with [NoColor] calls it too, and gets nil and no error.
//
// The new communicator shares this one's links, but no message crosses between them and it fails on its own.
// It stays open when this one is closed, unless this is the job's first. Close it when it is no longer needed.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	var refusal error
	if color < 0 && color != NoColor {
		refusal = call.Invalid("the color is %d; give one from 0, or NoColor to join none", color)
	}
	return c.split(ctx, "split", ballot{Color: int64(color), Key: int64(key)}, refusal)
}

// SplitByHost is [Comm.Split] into the ranks that share a host, in their order here.
// Containers with networks of their own count as different hosts.
func (c *Comm) SplitByHost(ctx context.Context) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	e := c.team.Engine()
	return c.split(ctx, "split", ballot{Color: int64(e.Places[e.Rank].Host)}, nil)
}

// Dup is [Comm.Split] with all ranks in the same order. Give one to a library, and its messages cannot meet yours.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) { return c.split(ctx, "dup", ballot{}, nil) }

// Create is [Comm.Split] into the ranks of a group, in its order. A rank outside the group gets nil and no error.
// Ranks may give different groups, if all ranks of each give that one.
func (c *Comm) Create(ctx context.Context, g Group) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	var refusal error
	if outside, err := g.Difference(c.Group()); err != nil || outside.Size() > 0 {
		refusal = call.Invalid("the group has ranks that this communicator lacks; make it from this one's Group")
	}
	b := ballot{Color: NoColor}
	// Not g.Rank, since in a Local job the group may be another rank's.
	if rank := g.find(c.team.Engine().Rank); rank != NoRank {
		b = ballot{Color: int64(g.ranks[0]), Key: int64(rank), Size: int64(g.Size()), Digest: digest(g.ranks)}
	}
	return c.split(ctx, "create", b, refusal)
}

// A ballot is one rank's wish for a new communicator.
type ballot struct {
	Color, Key int64
	// If Size is not 0, so many ranks must have this color, and all the same digest.
	Size   int64
	Digest uint64
	Slot   int64
}

func digest(what ...any) uint64 {
	return crc64.Checksum(fmt.Appendln(nil, what...), crc64.MakeTable(crc64.ISO))
}

// split exchanges ballots. A rank that has a refusal still takes its turn, so that the others do not wait for it.
func (c *Comm) split(ctx context.Context, op string, own ballot, refusal error) (*Comm, error) {
	if !c.usable() {
		return nil, errNoComm()
	}
	var team *engine.Comm
	if refusal == nil && own.Color != NoColor {
		var slot uint32
		team, slot, refusal = c.team.Propose(own.Color)
		own.Slot = int64(slot)
	}
	ballots := make([]ballot, c.Size())
	call := AllGather(ballots, []ballot{own}).named(op)
	call.call.Extra.Err = refusal
	err := c.Do(ctx, call)
	if err == nil {
		err = c.checkBallots(op, ballots)
	}
	if team == nil {
		return nil, err
	}
	if err != nil {
		team.Withdraw(c.team)
		return nil, err
	}
	var seats []engine.Member
	for rank, b := range ballots {
		if b.Color == own.Color {
			seats = append(seats, engine.Member{Rank: rank, Context: uint32(b.Slot)})
		}
	}
	slices.SortStableFunc(seats, func(a, b engine.Member) int { return cmp.Compare(ballots[a.Rank].Key, ballots[b.Rank].Key) })
	team.Form(c.team, seats)
	return &Comm{team: team}, nil
}

// checkBallots comes out alike on every rank.
func (c *Comm) checkBallots(op string, ballots []ballot) error {
	first, count := map[int64]int{}, map[int64]int64{}
	for rank, b := range ballots {
		count[b.Color]++
		if count[b.Color] == 1 {
			first[b.Color] = rank
		}
	}
	for rank, b := range ballots {
		var problem string
		switch other := first[b.Color]; {
		case b.Color == NoColor:
		case b.Size != ballots[other].Size || b.Digest != ballots[other].Digest:
			problem = fmt.Sprintf("ranks %d and %d ask for different communicators", other, rank)
		case b.Size != 0 && b.Size != count[b.Color]:
			problem = fmt.Sprintf("rank %d asks for a communicator of %d ranks, and %d ask to be in it", rank, b.Size, count[b.Color])
		}
		if problem != "" {
			return &Error{Op: op, Rank: c.Rank(), Peer: NoRank, Err: fmt.Errorf("%w: %s; give all its ranks the same arguments", ErrMismatch, problem)}
		}
	}
	return nil
}
