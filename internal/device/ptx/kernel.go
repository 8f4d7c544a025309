// Package ptx holds the reduction kernels for NVIDIA GPUs, as text for the driver to compile.
//
// Every kernel is fold_OP_TYPE(dst, src, stride, vectors, ranks), with five 64-bit parameters. For each element
// in vectors*[Vector] bytes it combines the 1 to 65536 sources at src + r*stride from left to right, and stores the
// result in dst. The bits are those of package kernel's Widen, Combine and Narrow.
//
// dst, src and stride are multiples of [Vector], and dst overlaps no source. The caller pads, with anything.
package ptx

import (
	"embed"
	"reflect"
	"regexp"
	"strings"
	"text/template"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
)

// A Kernel is one operation on one type of number. Only those that [For] accepts are valid.
type Kernel struct {
	op  kernel.Op
	typ datatype.Type
}

// For returns the Kernel that applies o to elements of type t, if there is one.
func For(o kernel.Op, t *element.Type) (Kernel, bool) {
	if _, ok := operations[o]; !ok {
		return Kernel{}, false
	}
	t = o.Operand(t)
	k := Kernel{o, t.Number}
	switch {
	case t.Go != nil && t.Go.Kind() == reflect.Bool && k.onBits():
		// A bool is already one byte of 0 or 1.
		k = Kernel{k.plain(), datatype.Uint8}
	case k.isWide() && !isHalf(k.typ):
		k.op = k.plain()
	}
	return k, k.valid()
}

// Name returns the name of k's entry, such as "fold_sum_float32".
func (k Kernel) Name() string { return "fold_" + operations[k.op].name + "_" + k.typ.String() }

// Vector is the bytes that a thread loads or stores at once.
const Vector = 16

const (
	// A block this small can be launched however many registers its threads need.
	threadsPerBlock = 256
	// A multiprocessor holds 4, 6 or 8 such blocks, depending on its generation. This makes whole waves of each.
	blocksPerMultiprocessor = 24
)

// Grid returns the launch dimensions for so many vectors on a device with so many multiprocessors.
// Both are at least 1. Any other one-dimensional grid gives the same result.
func Grid(vectors, multiprocessors int) (blocks, threads int) {
	needed := (vectors-1)/threadsPerBlock + 1
	return max(1, min(needed, multiprocessors*blocksPerMultiprocessor)), threadsPerBlock
}

//go:embed templates/*.tmpl
var templates embed.FS

const header = ".version 7.0\n.target sm_75\n.address_size 64\n"

// Source returns a module that holds k alone, without the NUL that the driver wants. Each call writes it anew.
func (k Kernel) Source() string {
	files := []string{"templates/fold.tmpl"}
	for _, name := range k.steps() {
		files = append(files, "templates/"+name+".tmpl")
	}
	var text strings.Builder
	if err := template.Must(template.ParseFS(templates, files...)).Execute(&text, k.plan()); err != nil {
		panic(err) // The templates are constants, and the tests write out every Kernel.
	}
	blankLines := regexp.MustCompile(`(?m)^\s*\n`)
	return header + blankLines.ReplaceAllString(text.String(), "")
}

// steps names the templates that fill in the steps of fold.tmpl. A later one overrides an earlier one.
func (k Kernel) steps() []string {
	switch {
	case isInteger(k.typ) && k.op == kernel.Avg && k.typ.Size() == 8:
		return []string{"mean64"}
	case isInteger(k.typ):
		return []string{"integer"}
	case isHalf(k.typ):
		return []string{"float", k.typ.String()}
	case isComplex(k.typ) && k.op == kernel.Prod:
		return []string{"float", "complex"}
	}
	return []string{"float"}
}
