// Package layers holds the module's packages to their order.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tutti/tutti/"

// A package may import only those in later rows.
var layers = [][]string{
	{"cmd/tutti", "examples/hello", "examples/train", "examples/lbm", "examples/cg", "examples/bfs", "examples/resilient", "examples/gpu", "docs", "internal/soak",
		"internal/cluster", "internal/gpucheck", "internal/apicheck", "internal/compare", "internal/compare/timers/tutti"},
	{"internal/report", "internal/chart", "internal/sweep"},
	{"bench", "comm/commtest", "internal/reference", "internal/launch"},
	{"transport/gpu"},
	{"comm"},
	{"internal/rendezvous", "internal/device"},
	{"internal/job", "internal/compose", "internal/sparse"},
	{"internal/regroup", "internal/profile", "internal/tuner"},
	{"internal/engine", "internal/mesh", "bootstrap"},
	{"internal/control", "transport/mux", "internal/squeeze", "internal/tuning"},
	{"internal/trunk"},
	{"internal/secure", "internal/station"},
	{"transport/tcp", "transport/shm", "transport/inproc", "transport/transporttest", "internal/linktest"},
	{"algo", "op", "datatype/layout", "internal/verify", "internal/heaplink", "internal/linkio", "internal/ptx"},
	{"transport", "internal/kernel", "internal/ring", "internal/sched", "internal/typemap", "internal/share"},
	{"internal/element", "internal/hostlist", "internal/fakegpu", "internal/pulse"},
	{"datatype", "internal/auth", "internal/jobenv", "internal/sys", "internal/layers", "internal/ranklist",
		"internal/nodelist", "internal/atomicfile", "internal/limitfile", "internal/cuda"},
	{"internal/floatformat"},
}

func goList(t *testing.T, args ...string) []string {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, strings.TrimPrefix(path, module)) })
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../...") {
		paths := strings.Fields(line)
		require.GreaterOrEqual(t, layerOf(paths[0]), 0, "add %s to a layer", paths[0])
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) {
				assert.Greater(t, layerOf(imported), layerOf(paths[0]), "%s imports %s", paths[0], imported)
			}
		}
	}
}

func TestCommLinksFewModules(t *testing.T) {
	modules := goList(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"comm")
	slices.Sort(modules)
	assert.Equal(t, []string{
		"github.com/hashicorp/yamux", "github.com/klauspost/compress", "github.com/tutti/tutti",
		"go.uber.org/multierr", "go.uber.org/zap", "golang.org/x/sys",
	}, slices.Compact(modules))
}

func TestOnlyPackageGPUBringsCgo(t *testing.T) {
	t.Setenv("CGO_ENABLED", "1")
	const gpu = module + "transport/gpu"
	assert.Equal(t, []string{gpu}, goList(t, "-f", "{{if .CgoFiles}}{{.ImportPath}}{{end}}", "../../..."))
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../../...") {
		if paths := strings.Fields(line); slices.Contains(paths[1:], gpu) {
			assert.Contains(t, []string{module + "cmd/tutti", module + "examples/gpu", module + "internal/reference"}, paths[0])
		}
	}
}
