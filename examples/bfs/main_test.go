package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/test/long"
)

// execute returns all that the ranks print and rank 0's error. An error on another rank fails the test.
func execute(t *testing.T, ranks int, commandLine string) (output string, failure error) {
	t.Helper()
	var out strings.Builder
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		err := run(ctx, c, strings.Fields(commandLine), &out)
		if c.Rank() != 0 {
			return err
		}
		failure = err
		return nil
	})
	return out.String(), failure
}

func checksum(t *testing.T, ranks int, commandLine string) string {
	t.Helper()
	out, err := execute(t, ranks, commandLine)
	require.NoError(t, err)
	lines := regexp.MustCompile(`(?m)^checksum = [0-9a-f]{16}$`).FindAllString(out, -1)
	require.Len(t, lines, 1, out)
	return lines[0]
}

func TestChecksumIsTheSameForAnyRanksAndProtocol(t *testing.T) {
	names := []string{"auto", "alltoall", "reducescatter", "accumulate", "nbx", "bruck", "bruckinline", "bruck,radix=4"}
	countsByScale := map[int][]int{1: {3}, 2: {7}, 8: long.Pick([]int{4}, []int{1, 2, 3, 4, 6})}
	if testing.Short() {
		countsByScale = map[int][]int{5: {3}}
	}
	for scale, counts := range countsByScale {
		graph := fmt.Sprint("--roots 2 --scale ", scale)
		want := checksum(t, 1, graph)
		for _, ranks := range counts {
			for _, name := range names {
				assert.Equal(t, want, checksum(t, ranks, graph+" --protocol "+name), "scale %d, %d ranks, %s", scale, ranks, name)
			}
		}
	}
}

func TestChecksumDependsOnTheGraphAndTheRoots(t *testing.T) {
	usual := checksum(t, 1, "--scale 6")
	assert.Equal(t, usual, checksum(t, 1, "-scale=6"))
	for _, other := range []string{"--scale 7", "--scale 6 --seed 2", "--scale 6 --roots 7"} {
		assert.NotEqual(t, usual, checksum(t, 1, other), other)
	}
}

func TestRankZeroAloneReports(t *testing.T) {
	out, err := execute(t, 3, "--scale 5 --roots 2 --protocol nbx")
	require.NoError(t, err)
	assert.Regexp(t, `^Kronecker graph of scale 5: 32 vertices, 512 edges, ranks = 3, protocol = nbx
validation passed, roots = 2
edges per second = \S+ \(1024 edges in \S+ s\)
checksum = \w+
$`, out)
}

func TestHelpComesOnce(t *testing.T) {
	out, err := execute(t, 3, "--help")
	require.NoError(t, err)
	assert.Equal(t, 1, strings.Count(out, "-protocol"))
}

func TestBadFlagsGiveOneError(t *testing.T) {
	for commandLine, want := range map[string]string{
		"--scale 0":                "--scale is 0: give 1 to 31",
		"--scale 32":               "--scale is 32: give 1 to 31",
		"--scale big":              `invalid value "big" for flag -scale`,
		"--roots 0":                "--roots is 0: give at least 1",
		"--protocol pigeon":        `--protocol is "pigeon": give one of [auto `,
		"--protocol ring":          `--protocol is "ring": give one of [auto `,
		"--protocol bruck,radix=1": "radix",
		"--size 3":                 "-size: see --help",
		"12":                       `unexpected argument "12": see --help`,
	} {
		t.Run(commandLine, func(t *testing.T) {
			out, err := execute(t, 3, commandLine)
			assert.Empty(t, out)
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestAGraphOfLoopsAloneIsAnError(t *testing.T) {
	_, err := execute(t, 2, "--scale 1 --seed 15618024")
	assert.ErrorContains(t, err, "every vertex is isolated")
}

func TestAScaleBeyondMemoryNamesOneThatFits(t *testing.T) {
	require.NoError(t, checkMemory(20, memoryFor(20)))
	require.ErrorContains(t, checkMemory(21, memoryFor(20)), "give at most 20")
	assert.ErrorContains(t, checkMemory(maxScale, memoryFor(20)-1), "give at most 19")
}
