// Package docs holds the manual, and checks the code in it.
package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// prelude declares the names that the porting tables take for granted. It is no main package, so nothing is linked.
const prelude = `package porting

import (
	"context"
	"errors"
	"os"
	"time"
	"unsafe"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/datatype/layout"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport/gpu"
)

type particle struct{ Mass float64 }

var (
	ctx context.Context
	err, cause error
	ok, over, contributed bool
	state particle
	step func(context.Context, *comm.Comm) (bool, error)
	addr, path string
	packed []byte
	scalar float32
	rank, size, n, root, from, to, tag, color, key, code, index, axis, block, offset, blockLen, stride, degree int
	ranks, indexes, dims, blockLens, offsets []int
	periodic []bool
	buf, dst, src []float32
	dstParts, srcParts, dsts, srcs [][]float32
	f func(a, b float32) float32
	work, cancel func()
	start time.Time
	service *bootstrap.Service
	id bootstrap.ID
	o op.Op
	l layout.Layout
	layouts []layout.Layout
	c, sub *comm.Comm
	comms []*comm.Comm
	options []comm.Option
	joining *comm.Joining
	call comm.Call
	calls []comm.Call
	request *comm.Request
	requests comm.Requests
	prepared *comm.Prepared
	status comm.Status
	inbox comm.Inbox[float32]
	window *comm.Window[float32]
	g, other comm.Group
	grid *comm.Grid
	images *comm.Images
	dev *gpu.Device
	onDevice gpu.Buffer[float32]
)

func _() {
`

// statement makes a snippet into one, if it is only a value.
func statement(snippet string) string {
	expr, err := parser.ParseExpr(snippet)
	_, isCall := expr.(*ast.CallExpr)
	isBuiltin := strings.HasPrefix(snippet, "len(") || strings.HasPrefix(snippet, "unsafe.")
	if err != nil || isCall && !isBuiltin {
		return snippet
	}
	return "_ = " + snippet
}

func TestEveryRowOfThePortingTablesCompiles(t *testing.T) {
	t.Parallel()
	program, code, rows := prelude, regexp.MustCompile("`([^`]+)`"), 0
	tables, _, _ := strings.Cut(readPage(t, "porting.md"), "## What tutti lacks")
	for i, line := range strings.Split(tables, "\n") {
		cells := strings.Split(line, "|")
		if !strings.HasPrefix(line, "| ") || cells[2] == " Go " {
			continue
		}
		rows++
		snippets := code.FindAllStringSubmatch(cells[2], -1)
		require.NotEmpty(t, snippets, "line %d has no Go", i+1)
		for _, snippet := range snippets {
			program += fmt.Sprintf("//line porting.md:%d\n%s\n", i+1, statement(snippet[1]))
		}
	}
	require.NotZero(t, rows)

	source := filepath.Join(t.TempDir(), "porting.go")
	require.NoError(t, os.WriteFile(source, []byte(program+"}\n"), 0o600))
	out, err := exec.Command("go", "build", source).CombinedOutput()
	require.NoError(t, err, "%s", out)
}
