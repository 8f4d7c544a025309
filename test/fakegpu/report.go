package fakegpu

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Report is what one process had done, on all devices, when it last released a context for good.
type Report struct {
	PID   int
	Calls map[string]int // by the exact symbol, such as cuMemAlloc_v2 or ncclAllReduce
	Live  Live
}

// Live counts what has not been freed. Imports counts opens.
type Live struct{ Allocations, Pinned, Streams, Events, Imports, Modules, Communicators int }

// ReadReports returns the reports in the folder that [ReportDir] named.
func ReadReports(t testing.TB, dir string) []Report {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var reports []Report
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		var r Report
		require.NoError(t, json.Unmarshal(text, &r), "%s", text)
		reports = append(reports, r)
	}
	return reports
}
