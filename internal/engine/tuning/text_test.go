package tuning

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/sched"
)

// Later versions must read this file, so it never changes.
const samplePath = "testdata/version1.tuning"

var oneHost, twoHosts = Shape{Ranks: 4, Hosts: 1, Shared: true, Oversubscribed: true}, Shape{Ranks: 16, Hosts: 2}

func sample(t testing.TB) string {
	data, err := os.ReadFile(samplePath)
	require.NoError(t, err)
	return string(data)
}

func mustParse(t testing.TB, text string) *Table {
	t.Helper()
	table, err := Parse("t", []byte(text))
	require.NoError(t, err)
	return table
}

func assertMeansWhatTheSampleDoes(t *testing.T, table *Table) {
	require.Equal(t, []Shape{oneHost, twoHosts}, table.Shapes())
	for _, k := range []struct {
		shape Shape
		query sched.Query
		want  string
	}{
		{oneHost, sched.Query{Collective: sched.AllReduce, Bytes: 2047}, "flat"},
		{oneHost, sched.Query{Collective: sched.AllReduce, Bytes: 2048}, "knomial,radix=3"},
		{oneHost, sched.Query{Collective: sched.AllReduce, Bytes: 1 << 20}, "ring"},
		{oneHost, sched.Query{Collective: sched.AllReduce, Bytes: 1<<30 - 1, Order: sched.RankOrder}, "halving"},
		{oneHost, sched.Query{Collective: sched.AllReduce, Bytes: 1 << 30, Order: sched.RankOrder}, "none"},
		{oneHost, sched.Query{Collective: sched.Broadcast, Bytes: 99}, "none"},
		{oneHost, sched.Query{Collective: sched.Broadcast, Bytes: 100}, "pipelined,radix=3,segment=32768"},
		{oneHost, sched.Query{Collective: sched.Barrier}, "bruck,radix=4"},
		{oneHost, sched.Query{Collective: sched.AllGather, Bytes: 8}, "none"},
		{oneHost, sched.Query{Collective: sched.AllGather, Bytes: 8, Uneven: true}, "pairwise"},
		{oneHost, sched.Query{Collective: sched.AllToAll, Uneven: true}, "pairwise"},
		{oneHost, sched.Query{Collective: sched.SparseExchange}, "nbx"},
		{oneHost, sched.Query{Collective: sched.SparseReduceScatter, Bytes: 8}, "bruck,radix=8"},
		{twoHosts, sched.Query{Collective: sched.AllReduce, Bytes: 8}, "twolevel"},
		{Shape{Ranks: 4, Hosts: 1, Shared: true}, sched.Query{Collective: sched.AllReduce, Bytes: 8}, "none"},
	} {
		assert.Equal(t, k.want, table.Pick(k.shape, k.query).String(), "%+v", k)
	}
}

func TestVersion1KeepsItsMeaning(t *testing.T) {
	table, err := Read(samplePath)
	require.NoError(t, err)
	assertMeansWhatTheSampleDoes(t, table)
	assert.Equal(t, sample(t), string(table.Text()))
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, word := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, word)
	}
	return string(data)
}

func TestLoadsAsEditorsSaveIt(t *testing.T) {
	text := sample(t)
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for name, variant := range map[string]string{
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(text, "\n", "\r"),
		"BOM":              "\ufeff" + text,
		"UTF-16LE":         inUTF16(binary.LittleEndian, crlf),
		"UTF-16BE":         inUTF16(binary.BigEndian, text),
		"Latin-1":          strings.ReplaceAll(text, "é", "\xe9"),
		"tabs":             regexp.MustCompile(" +").ReplaceAllString(text, "\t"),
		"capitals":         strings.ToUpper(text),
		"blank lines":      "\n# mine\n" + strings.ReplaceAll(text, "\n", " \n\n  ") + "# more",
		"no final newline": strings.TrimSpace(text),
		"spaces":           strings.NewReplacer("=", " = ", ",", ", ", "[", "[ ").Replace(text),
		"units":            strings.NewReplacer("2K", "2KiB", "1M", "1mb", "100", "100B").Replace(text),
	} {
		t.Run(name, func(t *testing.T) { assertMeansWhatTheSampleDoes(t, mustParse(t, variant)) })
	}
}

func TestErrorsNameThePlaceAndTheCure(t *testing.T) {
	const head = "tutti tuning 1\n[ranks=4 hosts=1 links=shm crowded=no]\n"
	for text, want := range map[string]string{
		"":                                              "f:1: the file is empty; make one",
		"\n{\"version\": 1}":                            "f:2: this is no tuning file",
		"tutti tuning 2\nnew things":                    "f:1: the file is of version 2, and this tutti reads up to version 1; upgrade",
		"tutti tuning 1\nscan 0 1 ring":                 "f:2: a rule comes before any shape",
		head:                                            "f:2: the file stops here",
		head + "end\nscan 0 1 ring":                     `f:4: there is more after "end"`,
		head + "scan 0 ring":                            "f:3: a rule has 4 columns, and this has 3",
		head + "allredcue 0 1 ring":                     `f:3: unknown collective "allredcue"; choose from [allreduce reduce`,
		head + "scan 0 1 rign":                          `f:3: unknown algorithm "rign"`,
		head + "scan 0 1 ring,radix=2":                  "f:3: algorithm ring takes no radix",
		head + "scan 0 1 bruck":                         "f:3: algorithm bruck has no scan; choose from [ring doubling]",
		head + "alltoallv 0 1 bruck":                    "f:3: algorithm bruck has no alltoallv; choose from [pairwise]",
		head + "scan -1 1 ring":                         `f:3: from is "-1"; give a whole number`,
		head + "scan 0 1.5K ring":                       `f:3: below is "1.5K"`,
		head + "scan 0 1KK ring":                        `f:3: below is "1KK"`,
		head + "scan 0 9999999999999G ring":             `f:3: below is "9999999999999G"`,
		head + "scan 2K 1K ring":                        "f:3: no block is from 2K and below 1K",
		head + "scan 1K 1024 ring":                      "f:3: no block is from 1K and below 1024",
		head + "barrier 8 max bruck":                    "f:3: barrier has no size",
		head + "[ranks=4":                               "f:3: the shape does not end in ]",
		head + "[ranks=4]":                              "f:3: the shape lacks hosts",
		head + "[ranks=0]":                              `f:3: ranks is "0"`,
		head + "[ranks=1 ranks=1]":                      "f:3: the shape gives ranks twice",
		head + "[cores=1]":                              `f:3: a shape has no "cores"`,
		head + "[links=tcp]":                            `f:3: links is "tcp"; give shm or network`,
		strings.Replace(head, "ts=1", "ts=5", 1):        "f:2: 4 ranks cannot be on 5 hosts",
		head + "[hosts=1 ranks=4 links=shm crowded=no]": "f:3: line 2 has the shape [ranks=4 hosts=1 links=shm crowded=no] already",
	} {
		_, err := Parse("f", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAFileCutAnywhereIsRefused(t *testing.T) {
	text := strings.TrimSpace(sample(t))
	for n := range len(text) {
		_, err := Parse("f", []byte(text[:n]))
		assert.Error(t, err, "cut to %d bytes", n)
	}
}

func TestACommentLosesItsNULs(t *testing.T) {
	table, err := Parse("f", []byte("tutti tuning 1 # a\x00b\nend\n"))
	require.NoError(t, err)
	assert.Equal(t, "tutti tuning 1  # ab\n\nend\n", string(table.Text()))
}

func TestReadRefusesWhatIsNoSmallFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big")
	_, err := Read(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = Read(filepath.Dir(path))
	require.ErrorContains(t, err, "cannot read the tuning file")
	require.NoError(t, os.WriteFile(path, []byte(sample(t)+strings.Repeat("\n", MaxFileBytes)), 0o600))
	_, err = Read(path)
	require.ErrorContains(t, err, "too long")
}

func TestNamesAreThoseOfAlgo(t *testing.T) {
	for _, o := range Operations() {
		for _, a := range algo.All() {
			if sched.Algorithm(a).Does(sched.Query{Collective: o.Collective, Uneven: o.Uneven}) {
				assert.Contains(t, algo.For(o.String()), a)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Add([]byte(inUTF16(binary.BigEndian, sample(f))))
	f.Add([]byte("#a\ntutti tuning 1#b\n#c\nend#d\n#e"))
	place := regexp.MustCompile(`^f:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := Parse("f", data)
		if err != nil {
			require.Regexp(t, place, err.Error())
			return
		}
		require.Equal(t, table, mustParse(t, string(table.Text())))
	})
}
