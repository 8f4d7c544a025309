// Package fakegpu builds a fake CUDA driver and a fake NCCL for tests, which load them as they would the real ones.
// They show that tutti keeps the rules as we understand them. They show nothing about hardware or speed, and never run
// PTX: the kernels named fold_OP_TYPE are imitated in C.
//
// The fakes are stricter than the real ones. The host cannot touch device memory, fresh memory holds junk, and work in
// a stream is done only by the second query that covers it, or a later one. A mistake of the caller is a violation,
// which prints a line that begins with [Violation] and aborts the process.
//
// The fake NCCL takes up to 8 ranks, which may be processes or goroutines. It refuses two on one device unless their
// NCCL_HOSTID differs, never notices that a peer is gone, folds in the order of a ring, and drops NaN in min and max.
// When a rank aborts an operation, those of its peers end without the data and without an error.
// It heeds NCCL_COMM_BLOCKING, also from NCCL_CONF_FILE, and a communicator's end waits for the host's other processes to end theirs.
//
// What may go wrong with the real NCCL only now and then is a violation every time:
//   - A call on a communicator from any thread but the one that made it, or a second communicator on that thread.
//   - Making, using or ending a communicator while another has an operation under way on the device.
//   - Allocating, freeing, importing or loading while an operation is under way anywhere in the process.
package fakegpu

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control/jobenv"
)

const (
	// Name is that of every fake device.
	Name = "tutti fake GPU"
	// Violation begins what the fake prints before it aborts.
	Violation = "fake cuda: "
	// PageSize is the unit of [Pages].
	PageSize = 4096
)

// The variables that steer the fake. Each cuInit reads them.
const (
	// Devices is how many there are: 1 by default, 16 at most. A UUID depends on the index alone, so processes share them.
	Devices = "FAKE_CUDA_DEVICES"
	// Memory is the bytes that a process may allocate on each device: 4 GiB by default.
	Memory = "FAKE_CUDA_MEMORY"
	// Pinned is the bytes that a process may pin: 4 GiB by default.
	Pinned = "FAKE_CUDA_PINNED"
	// Fail is symbol:nth:code, with or without _v2: that call, counted from 1, and all later ones fail. A query that
	// fails drops the device's queued work. What an NCCL communicator begins fails later, in ncclCommGetAsyncError.
	Fail = "FAKE_CUDA_FAIL"
	// Die is symbol:nth: the process kills itself at that call.
	Die = "FAKE_CUDA_DIE"
	// Lose is symbol:nth: from that call on, a copy or an NCCL operation delivers zeros, and reports no error.
	Lose = "FAKE_CUDA_LOSE"
	// Pages has a character for each [PageSize] bytes of a reserved range, and an allocation of that size passes for the range.
	// A page is a mapping (m), one of another device (o), unmapped (-), a mapping that begins another reserved range (r),
	// or an allocation of its own (a).
	Pages = "FAKE_CUDA_PAGES"
	// Stall is a path. While that file exists, NCCL's kernels do not move. One that has begun gives the file a length of 1.
	Stall = "FAKE_NCCL_STALL"
	// Busy is a path. While that file exists, the default stream is not idle and its events are not reached.
	Busy = "FAKE_CUDA_BUSY"
	// ReportDir is where a process writes its [Report] whenever a context's last retain is released.
	ReportDir = "FAKE_CUDA_REPORT"
	// NCCLVersion is what ncclGetVersion gives: 22903 by default.
	NCCLVersion = "FAKE_NCCL_VERSION"
)

// Libraries holds the paths of the two fakes.
type Libraries struct{ CUDA, NCCL string }

// Env returns the variables that make tutti load them.
func (l Libraries) Env() []string {
	return []string{jobenv.CUDALibrary + "=" + l.CUDA, jobenv.NCCLLibrary + "=" + l.NCCL}
}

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
