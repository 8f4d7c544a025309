//go:build linux

package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/bench"
)

func (l launcher) bench(t *testing.T, args string) *run {
	r := l.command(t)
	r.Args = append([]string{l.tutti, "bench"}, strings.Fields(args)...)
	return r
}

func (l launcher) testBench(t *testing.T) {
	tests{"flags": l.testBenchFlags, "sparse": l.testBenchSparse, "plot": l.testBenchPlot, "device": l.testBenchDevice}.runInParallel(t)
}

func (l launcher) testBenchFlags(t *testing.T) {
	t.Run("launches itself", func(t *testing.T) {
		out := l.bench(t, "allreduce --ranks 3 -b 8 -e 1K -f 8 -n 2 -w 1 -d half -o max --algo ring --transport tcp").start().finish(0)
		lines := strings.Split(strings.TrimSpace(out), "\n")
		var rows []string
		for _, line := range lines {
			if fields := strings.Fields(line); line[0] != '#' {
				require.Len(t, fields, 13)
				rows = append(rows, strings.Join(append(fields[:5], fields[8], fields[12]), " "))
			}
		}
		assert.Equal(t, []string{"8 4 float16 max -1 0 0", "64 32 float16 max -1 0 0", "512 256 float16 max -1 0 0"}, rows)
		assert.Contains(t, lines[0], "ranks 3, transport tcp, algorithm ring")
		assert.Equal(t, "# Out of bounds values : 0 OK", lines[len(lines)-2])
		assert.Regexp(t, `^# Avg bus bandwidth +: \d`, lines[len(lines)-1])
	})
	t.Run("passes variants and parameters to its ranks", func(t *testing.T) {
		out := l.bench(t, "reducescatterv --ranks 2 -b 1M -e 1M -n 1 -w 0 -d half --wide --reproducible -R 0 --memory plain --algo folding,upto=9999999").start().finish(0)
		assert.Contains(t, out, "algorithm folding,upto=9999999, ")
		assert.Contains(t, out, "# memory plain, wide true, reproducible true\n")
		assert.Regexp(t, `1048576 +524288 +float16 +sum +-1 `, out)
	})
	t.Run("joins a job and prints JSON", func(t *testing.T) {
		out := l.command(t, "-n", "2", l.tutti, "bench", "broadcast", "-b", "1K", "-e", "3K", "-i", "1K", "-r", "1", "--json").start().finish(0)
		var report bench.Report
		require.NoError(t, json.Unmarshal([]byte(out), &report))
		require.Len(t, report.Rows, 3)
		assert.Equal(t, []int{2, 3072, 1}, []int{report.Ranks, int(report.Rows[2].Size), report.Rows[2].Root})
	})
	t.Run("takes nccl-tests' command lines", func(t *testing.T) {
		const defaults = " -t 1 -p 0 -y 0 -G 0 -C 0 -S 0 -R 0 -x 0 -D 0 -V 16 -M 0 --memory 0 -I 0 -K 0 -U 0"
		out := l.bench(t, "./build/all_reduce_perf -b 8 -e 8 -g 2 -N 2 -m 3 -a 3 -z 1 -u 1 -T 600"+defaults).start().finish(0)
		assert.Regexp(t, `(?s)ranks 2,.*on the slowest rank.*groups of 3, barrier after each group true, buffers unaligned by 1 `, out)
		assert.Equal(t, 2, strings.Count(out, "float32"))
	})
	l.command(t, "-n", "1", l.tutti, "bench", "barrier", "--ranks", "2").start().finish(1)
	underMPI := l.bench(t, "barrier --ranks 2")
	underMPI.Env = append(underMPI.Env, "PMI_RANK=0", "PMI_SIZE=2")
	underMPI.expectError(1, "this is a rank of a job already, by PMI_RANK=0 and PMI_SIZE=2")
	for args, want := range map[string]string{
		"":                                     "name one collective",
		"gossip --ranks 2":                     "choose from [allreduce",
		"allreduce --ranks 2 --gpus 1":         "see the flags with 'tutti bench --help'",
		"allreduce --ranks 2 -b 4X":            "such as 8, 4K, 64M or 1G",
		"allreduce -hostfile none":             "cannot read the host file",
		"allreduce --listen eth0":              "--listen is for a job that bench starts",
		"allreduce --ranks 2 --listen 7000":    "needs a colon",
		"allreduce -np 2":                      "give --ranks",
		"allreduce --ranks 0":                  "from 1 to",
		"allreduce --ranks 2 -d quad":          "float32",
		"allreduce --ranks 2 -o median":        "sum",
		"allreduce --ranks 2 --algo bruck":     "--algo: algorithm bruck has no allreduce; choose from",
		"allreduce --ranks 2 -o xor":           "float32 has no xor, which is for integers",
		"reduce --ranks 2 --algo flat,radix=3": "takes no radix",
		"scan --ranks 2 --memory alloc":        "measures ordinary slices; leave out --memory",
		"scan --ranks 2 -R 1":                  "measures ordinary slices; leave out -R",
		"allreduce --ranks 2 --transport udp":  "auto, shm, tcp",
		"allreduce --transport udp":            "auto, shm, tcp",
		"sparse --ranks 2 --device":            "sparse takes no device buffers; leave out --device",
		"scan --ranks 2 --device -R 2":         "leave out -R",
		"scan --require-gpu --memory register": "leave out --memory",
		"scan --ranks 2 -g 4":                  "-g (--ngpus) and -t (--nthreads) ask for 4 ranks in each process",
		"scan -G 5":                            "-G (--cudagraph) is 5",
		"scan -x 2":                            "-x (--cta_policy) is 2",
		"scan -a 4":                            "-a 4",
		"reduce --ranks 2 -r 2":                "give -r from 0 to 1",
	} {
		t.Run("refuses "+args, func(t *testing.T) { l.bench(t, args).expectError(1, want) })
	}
}
