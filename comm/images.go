package comm

import (
	"context"
	"slices"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/coll/compose"
	"github.com/tutti/tutti/internal/engine/call"
)

// Images lets each rank take part in collectives as several participants, called images, each with buffers of its own:
// for instance one for each of its goroutines. Images are numbered from 0, those of rank 0 first.
type Images struct {
	images *compose.Images
}

// Images gives this rank n images. It is a collective, and the ranks may give different numbers.
// There may be 65,536 in all.
func (c *Comm) Images(ctx context.Context, n int) (*Images, error) {
	type images struct{ Count int64 }
	var argErr error
	if n < 1 || n > bootstrap.MaxRanks {
		argErr = call.Invalid("a rank cannot have %d images; give from 1 to %d", n, bootstrap.MaxRanks)
	}
	counts, err := gatherArgs(ctx, c, "images", images{int64(n)}, argErr)
	if err != nil {
		return nil, err
	}
	first := make([]int, c.Size()+1)
	for rank, own := range counts {
		first[rank+1] = first[rank] + int(own.Count)
		if first[rank+1] > bootstrap.MaxRanks {
			return nil, c.invalid("images", "there are more than %d images in all; give fewer", bootstrap.MaxRanks)
		}
	}
	return &Images{&compose.Images{Group: &c.inner.Group, First: first}}, nil
}

func (im *Images) usable() bool { return im != nil && im.images != nil }

// Size returns the number of images on all ranks.
func (im *Images) Size() int {
	if !im.usable() {
		return 0
	}
	return im.images.Total()
}

// First returns the number of this rank's first image. Its others follow.
func (im *Images) First() int {
	if !im.usable() {
		return NoRank
	}
	return im.images.First[im.images.Group.Rank]
}

// RankOf returns the rank that holds an image, or [NoRank] if there is no such image.
func (im *Images) RankOf(image int) int {
	if image < 0 || image >= im.Size() {
		return NoRank
	}
	return im.images.RankOf(image)
}

// Merge makes one collective out of a call for each of this rank's images, in their order. Write each call as if
// its image were a rank of a communicator with [Images.Size] ranks; a root is the number of an image.
// The calls must be the same collective, not a V call, and differ only in their buffers, layouts and scalars.
// A user-defined reduction uses the function of the first call, since functions cannot be compared.
func (im *Images) Merge(calls ...Call) Call {
	merged := Barrier()
	if len(calls) > 0 && calls[0].call.Collective != 0 {
		first := &calls[0].call
		merged.call.Collective, merged.call.Algorithm = first.Collective, first.Algorithm
		merged = merged.with(func(m *compose.Modifiers) { m.Modes = compose.ModifiersOf(first).Modes })
	}
	if !im.usable() {
		return merged.invalid("there are no images; get them from Comm.Images, and check its error")
	}
	return merged.with(func(m *compose.Modifiers) { m.Images, m.Calls = im.images, slices.Clone(engineCalls(calls)) })
}
