package typemap

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/test/long"
)

var seeds = flag.Int("seeds", long.Pick(1000, 4000), "random layouts for each property")

// forSamples checks a property of nested layouts, and on failure says how the layout was made.
func forSamples(t *testing.T, property func(g generator, s sample)) {
	var (
		seed int
		s    sample
	)
	defer func() {
		if seed < *seeds {
			t.Logf("seed %d: %s", seed, s.text)
		}
	}()
	for ; seed < *seeds; seed++ {
		g := generator{rand.New(rand.NewPCG(uint64(seed), 0))}
		s = g.sample(g.between(1, 4))
		require.NoError(t, s.Err())
		property(g, s)
	}
}

func reachOf(offsets []int) (from, to int) {
	if len(offsets) == 0 {
		return 0, 0
	}
	return slices.Min(offsets), slices.Max(offsets) + 1
}

func distinct(offsets []int) []int { return slices.Compact(slices.Sorted(slices.Values(offsets))) }

func TestShapeMatchesModel(t *testing.T) {
	forSamples(t, func(_ generator, s sample) {
		offsets := s.model.bytes()
		wantFrom, wantTo := reachOf(offsets)
		from, to := s.Reach()
		require.Equal(t, []int{len(offsets), s.model.bounds().lower, s.model.extent(), wantFrom, wantTo},
			[]int{s.Size(), s.LowerBound(), s.Extent(), from, to})
		if entries := s.model.entries; len(entries) > 0 {
			var stretches []element.Stretch
			for _, e := range entries {
				stretches = append(stretches, element.Stretch{Of: e.element, Bytes: e.element.Size})
			}
			want := element.Join(stretches)
			require.Equal(t, []any{want.Signature, want.Mixed, want.Size}, []any{s.Element().Signature, s.Element().Mixed, s.Element().Size})
		}
	})
}

func TestCopiesMatchModel(t *testing.T) {
	forSamples(t, func(g generator, s sample) {
		offsets := s.model.bytes()
		from, to := reachOf(offsets)
		margin := g.IntN(3)
		m, buf := s.At(margin-from), make([]byte, margin+to-from)
		if len(buf) > 1<<18 {
			return
		}
		source := rand.NewChaCha8([32]byte{byte(g.Uint32())})
		_, _ = source.Read(buf)
		require.NoError(t, m.Check(len(buf), false))
		if len(offsets) > 0 {
			require.Error(t, m.Check(len(buf)-1, false))
			require.Error(t, s.At(-from-1).Check(len(buf), false))
		}

		packed, want := make([]byte, len(offsets)), make([]byte, len(offsets))
		for i, offset := range offsets {
			want[i] = buf[offset+margin-from]
		}
		m.Pack(packed, buf)
		require.Equal(t, want, packed)

		if len(distinct(offsets)) < len(offsets) {
			require.ErrorContains(t, m.Check(len(buf), true), "twice")
			return
		}
		require.NoError(t, m.Check(len(buf), true))
		for _, n := range []int{len(packed), g.IntN(len(packed) + 1), g.IntN(len(packed) + 1)} {
			_, _ = source.Read(packed)
			want = bytes.Clone(buf)
			for i, offset := range offsets[:n] {
				want[offset+margin-from] = packed[i]
			}
			m.Unpack(buf, packed[:n:n])
			require.Equal(t, want, buf, "prefix of %d", n)
		}
	})
}

func TestFootprintMatchesModel(t *testing.T) {
	forSamples(t, func(_ generator, s sample) {
		footprint := s.root.footprint()
		require.True(t, footprint.ascends())
		var got []int
		for _, run := range footprint.appendRuns(nil) {
			for i := range run.size {
				got = append(got, run.offset+i)
			}
		}
		require.True(t, slices.Equal(distinct(s.model.bytes()), got))
		require.Len(t, got, footprint.size)
	})
}

func TestOverlapMatchesModel(t *testing.T) {
	forSamples(t, func(g generator, a sample) {
		inA := distinct(a.model.bytes())
		aFrom, aTo := reachOf(inA)
		plain := Run(3)
		for _, b := range []sample{a, g.sample(g.IntN(4)), {plain, model{entries: []entry{{0, element.Of[[3]byte]()}}}, "Run(3)"}} {
			inB := distinct(b.model.bytes())
			bFrom, bTo := reachOf(inB)
			for range 8 {
				shift := g.between(aFrom-bTo-1, aTo-bFrom+1)
				want := slices.ContainsFunc(inB, func(offset int) bool {
					_, found := slices.BinarySearch(inA, offset+shift)
					return found
				})
				if Overlap(a.Map, b.Map, shift) != want || Overlap(b.Map, a.Map, -shift) != want {
					t.Fatalf("overlap with %s at %d should be %t", b.text, shift, want)
				}
			}
		}
	})
}
