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

// A package belongs to the longest of these folders that holds it. It may import from that folder and from later rows.
var layers = [][]string{
	{"cmd", "examples", "docs", "test", "tools"},
	{"bench", "comm/commtest", "transport/gpu", "internal/launch"},
	{"comm"},
	{"internal/job", "internal/device"},
	{"internal/coll", "internal/tune", "internal/profile"},
	{"internal/engine", "bootstrap"},
	{"internal/control", "transport/*"},
	{"internal/link"},
	{"internal/net"},
	{"algo", "op", "datatype/layout", "transport"},
	{"internal/sched", "internal/data"},
	{"datatype"},
	{"internal/base"},
}

func goList(t *testing.T, args ...string) []string {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// folderOf returns the folder that a package belongs to, and its row. The row is -1 if there is none.
func folderOf(path string) (folder string, row int) {
	row = -1
	for i, folders := range layers {
		for _, f := range folders {
			if f == "transport/*" && strings.HasPrefix(path, module+"transport/") && folder == "" {
				folder, row = path, i
			} else if len(f) > len(folder) && strings.HasPrefix(path+"/", module+f+"/") {
				folder, row = f, i
			}
		}
	}
	return folder, row
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../...") {
		paths := strings.Fields(line)
		folder, row := folderOf(paths[0])
		require.GreaterOrEqual(t, row, 0, "move %s into one of the layers' folders", paths[0])
		for _, imported := range paths[1:] {
			if other, otherRow := folderOf(imported); strings.HasPrefix(imported, module) && other != folder {
				assert.Greater(t, otherRow, row, "%s imports %s", paths[0], imported)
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

// A program pays for the GPU code only if it imports package gpu. Templates call methods by name, which makes
// the linker keep every exported method in the program.
func TestCommLinksNeitherGPUCodeNorTemplates(t *testing.T) {
	for _, path := range goList(t, "-deps", module+"comm") {
		assert.NotRegexp(t, "^("+module+"internal/device|text/template|html/template)", path)
	}
}

func TestOnlyPackageGPUBringsCgo(t *testing.T) {
	t.Setenv("CGO_ENABLED", "1")
	const gpu = module + "transport/gpu"
	assert.Equal(t, []string{gpu}, goList(t, "-f", "{{if .CgoFiles}}{{.ImportPath}}{{end}}", "../../..."))
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Deps " "}}`, "../../...") {
		if paths := strings.Fields(line); slices.Contains(paths[1:], gpu) {
			assert.Contains(t, []string{module + "cmd/tutti", module + "examples/gpu", module + "test/reference"}, paths[0])
		}
	}
}
