//go:build linux

package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bench"
)

func (l launcher) testBenchSparse(t *testing.T) {
	t.Run("passes lists to its ranks", func(t *testing.T) {
		out := l.bench(t, "sparse --ranks 3 --neighbors 1,2 -e 8 -n 1 --protocol dense --protocol bruck,radix=4,nbx --algo auto").start().finish(0)
		var rows []string
		for line := range strings.Lines(out) {
			if line[0] != '#' {
				rows = append(rows, strings.Join(slices.Delete(strings.Fields(line), 3, 5), " "))
			}
		}
		assert.Equal(t, []string{
			"1 8 dense 0", "1 8 bruck,radix=4 0", "1 8 nbx 0", "1 8 auto 0",
			"2 8 dense 0", "2 8 bruck,radix=4 0", "2 8 nbx 0", "2 8 auto 0",
		}, rows)
	})
	t.Run("has its own default sizes, and prints JSON", func(t *testing.T) {
		var report bench.SparseReport
		require.NoError(t, json.Unmarshal([]byte(l.bench(t, "sparse --ranks 2 -n 1 --algo dense --transport tcp --json").start().finish(0)), &report))
		var sizes []int64
		for _, row := range report.Rows {
			sizes = append(sizes, row.Size)
			assert.Equal(t, bench.SparseRow{
				Neighbours: 1, Size: row.Size, Protocol: "dense", Microseconds: row.Microseconds, SpeedUp: new(1.0), Wrong: new(int64(0)),
			}, row)
		}
		assert.Equal(t, []int64{8, 64, 512, 4096, 32768}, sizes)
	})
	assert.Contains(t, l.bench(t, "--help").start().finish(0), "tutti bench sparse --ranks")
	for args, want := range map[string]string{
		"sprase --ranks 2 --neighbours 1":      "sendrecv sparse]",
		"sparse --ranks 4 --neighbours 6":      "give --neighbours from 0 to 3",
		"sparse --ranks 4 --neighbours 1,x":    "such as 1,6,26",
		"sparse --ranks 4 --protocol nbx,ring": "choose from [all dense auto ",
		"sparse --ranks 4 --protocol radix=4":  "not a sparse protocol",
		"sparse --ranks 4 -o sum":              "reduces nothing; leave out -o",
		"sparse --ranks 4 --memory alloc":      "leave out --memory",
		"alltoall --ranks 4 --neighbors 2":     "leave out --neighbours",
		"alltoall --ranks 4 --protocol bruck":  "give --algo",
	} {
		t.Run("refuses "+args, func(t *testing.T) { l.bench(t, args).expectError(1, want) })
	}
}
