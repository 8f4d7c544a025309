package comm

import (
	"context"
	"slices"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/coll/compose"
)

// Images lets each rank of a communicator take part in collectives several times over, each time with buffers of its own:
// for instance once for each of its threads or devices. Images are numbered rank by rank.
type Images struct {
	images *compose.Images
}

// Images gives this rank n images. It is a collective, and the ranks may give different numbers.
// There may be 65,536 in all.
func (c *Comm) Images(ctx context.Context, n int) (*Images, error) {
	type images struct{ Count int64 } // a type of its own, which no other collective meets
	counts := make([]images, c.Size())
	call := AllGather(counts, []images{{int64(n)}}).named("images")
	if n < 1 || n > bootstrap.MaxRanks {
		call = call.invalid("a rank cannot have %d images; give from 1 to %d", n, bootstrap.MaxRanks)
	}
	if err := c.Do(ctx, call); err != nil {
		return nil, err
	}
	first := make([]int, c.Size()+1)
	for rank, own := range counts {
		first[rank+1] = first[rank] + int(own.Count)
		if first[rank+1] > bootstrap.MaxRanks {
			return nil, c.invalid("images", "there are more than %d images in all; give fewer", bootstrap.MaxRanks)
		}
	}
	return &Images{&compose.Images{Group: &c.team.Group, First: first}}, nil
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
// The calls must be one collective with even counts, and differ only in their buffers, layouts and scalars.
// Functions cannot be compared, so of a user's reduction the first call's is used.
func (im *Images) Merge(calls ...Call) Call {
	merged := Barrier()
	if len(calls) > 0 && calls[0].call.Collective != 0 {
		first := &calls[0].call
		merged.call.Collective, merged.call.Algorithm = first.Collective, first.Algorithm
		merged = merged.with(func(r *compose.Recipe) { r.Shared = compose.RecipeOf(first).Shared })
	}
	if !im.usable() {
		return merged.invalid("there are no images; get them from Comm.Images, and check its error")
	}
	return merged.with(func(r *compose.Recipe) { r.Images, r.Calls = im.images, slices.Clone(engineCalls(calls)) })
}
