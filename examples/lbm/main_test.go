package main

import (
	"context"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/long"
)

// small divides evenly among few rank counts, and settles in settleSteps.
var small = channel{7, 5, 4}

const settleSteps = 200

// output returns all that the ranks print, and fails the test if the run does not verify.
func output(t *testing.T, ranks int, s settings) (heading, results string) {
	t.Helper()
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error { return run(ctx, c, s, &out) })
	heading, results, _ = strings.Cut(out.String(), "\n")
	return heading, results
}

// tampered runs the small channel on one rank, with tamper called between each exchange and step.
func tampered(t *testing.T, steps int, tamper func(*block)) (r result) {
	t.Helper()
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		grid, err := newGrid(ctx, c, small)
		if err != nil {
			return err
		}
		b, err := newBlock(grid, small)
		if err != nil {
			return err
		}
		for range steps {
			if err := b.now.halo.exchange(ctx); err != nil {
				return err
			}
			tamper(b)
			b.advance()
		}
		r, err = measure(ctx, b)
		return err
	})
	return r
}

func TestResultsAreTheSameOnAnyRanks(t *testing.T) {
	counts := long.Pick([]int{2, 3, 8, 11}, []int{2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 27})
	if testing.Short() {
		counts = []int{3, 8}
	}
	s := settings{channel: small, steps: 10} // while the disturbance is strong
	_, want := output(t, 1, s)
	require.Equal(t, 1, strings.Count(want, "checksum = "))
	for _, ranks := range counts {
		_, got := output(t, ranks, s)
		assert.Equal(t, want, got, "%d ranks", ranks)
	}
}

func TestSpareRanksIdle(t *testing.T) {
	heading, _ := output(t, 11, settings{channel: small, steps: 1})
	assert.Contains(t, heading, "[5 2 1] ranks (1 idle)")
}

func TestFlowSettlesToTheParabola(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds under the race detector")
	}
	_, results := output(t, 4, settings{channel: small, steps: settleSteps})
	assert.NotContains(t, results, "not settled")
}

func TestFaultsFailTheCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds under the race detector")
	}
	for name, fault := range map[string]func(*block){
		"viscosity 1% high": func(b *block) { b.tau = 0.5 + 3*1.01*viscosity },
		"one ghost empty":   func(b *block) { *b.at([3]int{-1, 2, -1}) = populations{} },
		"NaN":               func(b *block) { b.at([3]int{})[0] = math.NaN() },
	} {
		r := tampered(t, settleSteps, fault)
		assert.ErrorContains(t, r.report(io.Discard, small.transient(settleSteps)), "verification failed", name)
	}
}

// Ghosts copied from the wrong end of the block would do no harm to an undisturbed flow.
func TestChecksumDependsOnEveryFaceAndEdge(t *testing.T) {
	const steps = 3
	intact := tampered(t, steps, func(*block) {})
	for _, side := range moves[1:] {
		if side[across] != 0 {
			continue // a wall
		}
		broken := tampered(t, steps, func(b *block) {
			for ghost := range b.stored.cells() {
				var nearest, offset [3]int
				for axis := range ghost {
					nearest[axis] = min(max(ghost[axis], 0), small[axis]-1)
					offset[axis] = ghost[axis] - nearest[axis]
				}
				if offset == side {
					*b.at(ghost) = *b.at(nearest)
				}
			}
		})
		assert.NotEqual(t, intact.checksum, broken.checksum, "side %v", side)
	}
}

func TestPictureIsTheSameOnAnyRanks(t *testing.T) {
	if testing.Short() {
		t.Skip("encodes large pictures")
	}
	picture := func(ranks int) string {
		file := filepath.Join(t.TempDir(), "flow.png")
		output(t, ranks, settings{channel: small, steps: 3, png: file})
		encoded, err := os.ReadFile(file)
		require.NoError(t, err)
		return string(encoded)
	}
	want := picture(1)
	_, err := png.Decode(strings.NewReader(want))
	require.NoError(t, err)
	assert.Equal(t, want, picture(8))
}

func TestBadSettingsNameTheFlag(t *testing.T) {
	for want, s := range map[string]settings{
		"--nx is 0":    {channel: channel{0, 8, 8}, steps: 1},
		"--ny is 3":    {channel: channel{8, 3, 8}, steps: 1},
		"--nz is 1025": {channel: channel{8, 8, 1025}, steps: 1},
		"more ranks":   {channel: channel{1024, 1024, 1024}, steps: 1},
		"--steps is 0": {channel: small},
	} {
		assert.ErrorContains(t, s.validate(2), want)
	}
}
