package tuning

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
)

func choice(c sched.Collective, bytes int, a algo.Algorithm) Choice {
	return Choice{Operation: Operation{Collective: c}, Bytes: bytes, Algorithm: sched.Algorithm(a), Gain: 1}
}

func ranges(t *Table) (found []string) {
	for _, r := range t.rulesFor(oneHost) {
		found = append(found, fmt.Sprint(r.Operation, " ", r.From, " ", FormatSize(r.Below), " ", r.Algorithm))
	}
	return found
}

func TestAChoiceLeavesNearerSizesToEarlierOnes(t *testing.T) {
	var table *Table
	table = table.WithChoice(oneHost, choice(sched.AllReduce, 100, algo.Ring))
	first := table
	table = table.WithChoice(oneHost, choice(sched.AllReduce, 144, algo.Flat))
	table = table.WithChoice(oneHost, choice(sched.AllReduce, 99, algo.Halving))
	table = table.WithChoice(oneHost, choice(sched.AllReduce, 100, algo.Doubling))
	table = table.WithChoice(oneHost, choice(sched.Barrier, 0, algo.Flat))
	table = table.WithChoice(oneHost, choice(sched.AllReduce, 0, algo.Flat))
	assert.Equal(t, []string{
		"allreduce 0 1 flat", "allreduce 50 100 halving", "allreduce 100 120 doubling", "allreduce 120 288 flat", "barrier 0 max flat",
	}, ranges(table))
	assert.Equal(t, []string{"allreduce 50 200 ring"}, ranges(first), "a table in use must not change")
}

func TestAChoiceCanBeKeptFromEitherSide(t *testing.T) {
	c := choice(sched.AllReduce, 100, algo.Ring)
	c.NoSmaller = true
	assert.Equal(t, []string{"allreduce 100 200 ring"}, ranges(new(Table).WithChoice(oneHost, c)))
	c.NoSmaller, c.NoLarger = false, true
	assert.Equal(t, []string{"allreduce 50 101 ring"}, ranges(new(Table).WithChoice(oneHost, c)))
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func squeezed(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var lines []string
	for line := range strings.Lines(string(data)) {
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	return strings.Join(lines, "\n")
}

func TestSavingKeepsAllThatWasNotRetuned(t *testing.T) {
	loaded := mustParse(t, `tutti tuning 1
		[ranks=4 hosts=1 links=shm crowded=yes]
		# trees
		barrier 0 max bruck
		scan 0 4K doubling
		[ranks=2 hosts=1 links=shm crowded=no]
		scan 0 max ring
		end`)
	path := write(t, `tutti tuning 1 # ours
		[ranks=16 hosts=2 links=network crowded=no]
		allreduce 0 max ring # trust me
		[ranks=4 hosts=1 links=shm crowded=yes]
		# trees
		barrier 0 max bruck # stale
		# edited since
		scan 0 1K ring
		allreduce 0 max ring # first
		allreduce 0 1K halving # second
		# the end
		end`)
	table := loaded.WithChoice(oneHost, choice(sched.AllReduce, 1024, algo.Flat)).WithChoice(oneHost, choice(sched.Barrier, 0, algo.Flat))
	for range 2 {
		require.NoError(t, Save(path, table.Measured(), table))
		assert.Equal(t, `tutti tuning 1 # ours
[ranks=16 hosts=2 links=network crowded=no]
allreduce 0 max ring # trust me
[ranks=4 hosts=1 links=shm crowded=yes]
# trees
barrier 0 max flat # the default
# edited since
scan 0 1K ring
scan 1K 4K doubling
allreduce 0 512 ring # first
allreduce 2K max ring # first
allreduce 0 512 halving # second
allreduce 512 2K flat # the default
[ranks=2 hosts=1 links=shm crowded=no]
scan 0 max ring
# the end
end`, squeezed(t, path))
	}
}

func TestSavingWhatWasLoadedCopiesIt(t *testing.T) {
	table := mustParse(t, sample(t))
	for _, path := range []string{filepath.Join(t.TempDir(), "new"), write(t, ""), write(t, sample(t))} {
		require.NoError(t, CheckSave(path))
		require.NoError(t, Save(path, table.Measured(), table))
		saved, err := Read(path)
		require.NoError(t, err)
		assert.Equal(t, table.Sections, saved.Sections)
	}
}

func TestSavingDestroysNoOtherFile(t *testing.T) {
	for _, text := range []string{"package main", "tutti tuning 2", "tutti tuning 1\n[ranks=4"} {
		path := write(t, text)
		require.ErrorContains(t, CheckSave(path), "will not overwrite")
		require.ErrorContains(t, Save(path, nil, nil), "will not overwrite")
		assert.Equal(t, text, squeezed(t, path))
	}
	assert.ErrorContains(t, CheckSave(filepath.Join(t.TempDir(), "absent", "file")), "cannot write")
}
