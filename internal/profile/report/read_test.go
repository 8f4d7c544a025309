package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const heading = `{"format": "tutti-profile", "version": 1, "size": 2, `

func fileOf(t *testing.T, contents string) string {
	path := filepath.Join(t.TempDir(), "job.json")
	require.NoError(t, os.WriteFile(path, []byte(contents), 0o600))
	return path
}

func encoded(t testing.TB, value any) string {
	data, err := json.MarshalIndent(value, "", " ")
	require.NoError(t, err)
	return string(data)
}

func parse(data []byte) (*Summary, error) { return newDecoder(bytes.NewReader(data)).summarise() }

func TestReadTakesWhatEditorsSave(t *testing.T) {
	job := smallJob()
	job.Ranks[0].Host = "nœud"
	plain := encoded(t, job)
	var anyOrder any
	require.NoError(t, json.Unmarshal([]byte(plain), &anyOrder))
	sorted := encoded(t, anyOrder)
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	want := pageOf(t, summaryOf(t, job))
	for name, contents := range map[string]string{
		"plain": plain, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"sorted keys":    sorted,
		"unknown fields": strings.ReplaceAll(plain, "{", `{"new": [{"rank": -1}],`),
	} {
		got, err := Read(fileOf(t, contents))
		require.NoError(t, err, name)
		assert.Equal(t, want, pageOf(t, got), name)
	}
}

var badFiles = map[string]string{
	"":                                    "is empty; wait for the job",
	"\ufeff \r\n":                         "is empty",
	"\x7fELF":                             "is not a tutti profile; name a file that 'tutti run --profile FILE' wrote",
	"[1]":                                 "is not a tutti profile",
	`{"format": 7}`:                       "is not a tutti profile",
	`{"format": "tutti-tuning"}`:          "is not a tutti profile",
	"{\n\"é\": x}":                        "is damaged at line 2, column 6: invalid character 'x'",
	"{\"a\": \"\x1b\"}":                   `invalid character '\x1b'`,
	"{} {}":                               "is damaged at line 1, column 4",
	heading + "\n\"ranks\": [":            "is cut short at line 2, column 11; copy the file again",
	heading + "\n\"ranks\": 3}":           "line 2, column 10: this should be a list",
	heading + `"ranks": [7]}`:             "this should be an object",
	heading + "\"ranks\": [{},\n {}]}":    "line 2, column 2: rank 0 follows rank 0",
	heading + `"ranks": [{"rank": 2}]}`:   "a job of size 2 has no rank 2",
	heading + `"ranks": [{"rank": -1}]}`:  "has no rank -1",
	heading + `"ranks": [{"host": 1}]}`:   "this cannot be a JSON number",
	heading + `"ranks": [{"start": ""}]}`: "parsing time",

	`{"format": "tutti-profile", "version": 2, "size": "all", "ranks": 1}`:         "of version 2, and this tutti reads up to version 1; use a newer tutti",
	`{"format": "tutti-profile", "size": 1}`:                                       `its "version"`,
	`{"format": "tutti-profile", "version": 1, "size": 4000000000}`:                `its "size" is not a number of ranks from 1 to 65536`,
	`{"format": "tutti-profile", "version": 1, "size": -1}`:                        `its "size"`,
	`{"ranks": [{"rank": 2}], "format": "tutti-profile", "version": 1, "size": 2}`: "a job of size 2 has no rank 2",
	heading + "\"ranks\": [{},\n{\"rank\": 1},\n {\"records\": [{\"call\" 1}]}]}":  "line 3, column 23: invalid character '1'",
	heading + "\"ranks\": [{}\n {}]}":                                              "line 2, column 2: invalid character '{'",
	heading + `"ranks": [{"wallNs": -5}]}`:                                         "negative (-5)",
	heading + "\"ranks\": [{\"peers\": [\n{\"rank\": 2}]}]}":                       "line 2, column 1: a job of size 2 has no peer 2",
	heading + `"ranks": [{"peers": [{"rank": 1}, {"rank": 0}]}]}`:                  "peer 0 follows peer 1",
	heading + `"ranks": [{"peers": [{"waitedNs": -1}]}]}`:                          "negative",
	heading + `"ranks": [{"records": [{"call": "a", "bytes": -1}]}]}`:              "negative",
	heading + `"ranks": [{"records": [{"call": "a", "count": 1e30}]}]}`:            `the "count" of this entry cannot be a JSON number 1e30`,
	heading + `"ranks": [{"regions": [{"name": "a", "timeNs": -1}]}]}`:             "negative",
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	for contents, want := range badFiles {
		_, err := Read(fileOf(t, contents))
		require.ErrorContains(t, err, want, contents)
		require.ErrorContains(t, err, "job.json ")
	}
	for _, path := range []string{filepath.Join(t.TempDir(), "none"), t.TempDir()} {
		_, err := Read(path)
		assert.ErrorContains(t, err, "cannot read "+path+": ")
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole := []byte(heading + `"ranks": [{"rank": 1, "host": "é\n", "command": null, "records": [{"call": "a", "merged": true, "peer": -1}]}]}`)
	for length := 1; length < len(whole); length++ {
		_, err := parse(whole[:length])
		require.ErrorContains(t, err, "is cut short", "%s", whole[:length])
	}
}

func TestEmptyEntriesTakeNoMemory(t *testing.T) {
	for _, list := range []string{"records", "regions", "peers"} {
		data := []byte(heading + `"ranks": [{"` + list + `": [{}` + strings.Repeat(",{}", 200_000) + "]}]}")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse(data)
		runtime.ReadMemStats(&after)
		require.Error(t, err, list)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(data)), list)
	}
}

func TestAVastFileIsRefusedUnread(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sparse files")
	}
	path := fileOf(t, heading)
	require.NoError(t, os.Truncate(path, maxFileBytes+1))
	_, err := Read(path)
	require.ErrorContains(t, err, "over the limit of 2 GiB")
	_, err = Read("/dev/zero")
	assert.ErrorContains(t, err, "is not a tutti profile")
}

// endless repeats a byte.
type endless byte

func (b endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(b)}, len(p))), nil
}

func TestAnEndlessEntryIsRefused(t *testing.T) {
	for _, start := range []string{"", heading, heading + `"new": "`, heading + `"ranks": [{"host": "`} {
		d := newDecoder(io.MultiReader(strings.NewReader(start), endless(' ')))
		d.text.limit = 1 << 20
		_, err := d.summarise()
		require.Error(t, err, start)
		assert.ErrorContains(t, d.text.err, "over the limit of 1 MiB", start)
	}
}

// jobWith returns a profile of 50 ranks, each with 100 entries in a list.
func jobWith(list string, entry func(rank, i int) string) io.Reader {
	ranks, entries := make([]string, 50), make([]string, 100)
	for rank := range ranks {
		for i := range entries {
			entries[i] = entry(rank, i)
		}
		ranks[rank] = fmt.Sprintf(`{"rank": %d, %q: [%s]}`, rank, list, strings.Join(entries, ","))
	}
	return strings.NewReader(`{"format": "tutti-profile", "version": 1, "size": 100, "ranks": [` + strings.Join(ranks, ",") + "]}")
}

func TestOnlyWhatDiffersTakesMemory(t *testing.T) {
	summarise := func(text io.Reader) (*Summary, error) {
		d := newDecoder(text)
		d.summary.memoryLeft, d.text.limit = 64<<10, 64<<10
		return d.summarise()
	}
	s, err := summarise(jobWith("records", func(_, i int) string {
		return fmt.Sprintf(`{"call": "send", "region": "a/b", "peer": %d, "count": 1}`, i)
	}))
	require.NoError(t, err)
	assert.EqualValues(t, 5000, s.regions["a"].calls["send"].count)
	_, err = summarise(jobWith("command", func(_, i int) string { return fmt.Sprintf(`"%d"`, i) }))
	require.NoError(t, err)

	for _, test := range []struct{ list, entry string }{
		{"records", `{"call": "%d %d"}`}, {"records", `{"call": "a", "region": "%d/%d"}`}, {"records", `{"call": "a", "algorithm": "%d %d"}`},
		{"records", `{"call": "a", "size": 1%d%d}`}, {"regions", `{"name": "%d %d"}`}, {"peers", `{"sent": %d, "rank": %d}`}, {"command", `"%d %d"`},
	} {
		_, err := summarise(jobWith(test.list, func(rank, i int) string { return fmt.Sprintf(test.entry, rank, i) }))
		assert.ErrorContains(t, err, "to sum up within the limit", test.entry)
	}
}

func FuzzReport(f *testing.F) {
	for contents := range badFiles {
		f.Add([]byte(contents))
	}
	f.Add([]byte(heading + `"ranks": []}`))
	f.Add([]byte(strings.Join(strings.Fields(encoded(f, smallJob())), "")))
	f.Add([]byte(encoded(f, extremeJob())))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := parse(data)
		if err != nil {
			require.Equal(t, printable(err.Error()), err.Error())
			return
		}
		textOf(t, s)
		pageOf(t, s)
	})
}
