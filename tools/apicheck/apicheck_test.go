package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	hiddenSource = `package hidden
type Aliased struct{ Shown int }
func (Aliased) Through() {}
type Leaked struct{ Reached int }`

	publicSource = `package p
import "m/internal/hidden"
const Limit = 8
var Default error
func Map[E ~int | ~uint](items []E, rest ...byte) (count int) { return }
func Watch(<-chan int) {}
func Leak() *hidden.Leaked { return nil }
type Alias = hidden.Aliased
type Kind int
type base struct{ Deep int }
func (*base) Promoted() {}
type Thing struct { base; Name string "key"; private int }
func (t Thing) Get(Alias) {}
type Box[V any] struct{ Item V }
type closer interface{ Close() }
type Link interface{ closer; Read(p []byte) }`
)

type onePackage struct{ *types.Package }

func (p onePackage) Import(string) (*types.Package, error) { return p.Package, nil }

// edited returns the API of the module above, after replacing old text with new.
func edited(t *testing.T, oldNew ...string) api {
	var last *types.Package
	for _, source := range [][2]string{{"m/internal/hidden", hiddenSource}, {"m/p", publicSource}} {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", strings.NewReplacer(oldNew...).Replace(source[1]), 0)
		require.NoError(t, err)
		last, err = (&types.Config{Importer: onePackage{last}}).Check(source[0], files, []*ast.File{file}, nil)
		require.NoError(t, err)
	}
	a := api{module: "m"}
	a.add(last)
	return a
}

func promise(t *testing.T) (dir string) {
	dir = t.TempDir()
	require.NoError(t, edited(t).rewrite(dir, true))
	return dir
}

func TestEachBreakIsCaught(t *testing.T) {
	for name, edit := range map[string][]string{
		"a function goes":             {"func Watch", "func watch"},
		"a parameter changes":         {"...byte", "...int"},
		"no longer variadic":          {"...byte", "[]byte"},
		"a result changes":            {"count int", "count int64"},
		"a channel's direction":       {"<-chan", "chan"},
		"a constraint narrows":        {"~int | ~uint", "~int | uint"},
		"a type's constraint narrows": {"V any", "V comparable"},
		"a constant's value":          {"= 8", "= 9"},
		"a constant's type":           {"Limit =", "Limit int ="},
		"a variable's type":           {"Default error", "Default any"},
		"an underlying type":          {"Kind int", "Kind string"},
		"a field goes":                {"Name string", "name string"},
		"a field's type":              {"Name string", "Name int"},
		"a field's tag":               {`"key"`, `"other"`},
		"a field becomes promoted":    {`Name string "key";`, "", "Deep int", `Deep int; Name string "key"`},
		"no longer comparable":        {"private int", "private []int"},
		"a method goes":               {"Get(", "get("},
		"a method needs a pointer":    {"t Thing", "t *Thing"},
		"a promoted method goes":      {"Promoted", "promoted"},
		"a promoted field goes":       {"Deep", "deep"},
		"an interface grows":          {"Read(p []byte)", "Read(p []byte); Flush()"},
		"an embedded interface grows": {"Close()", "Close(); Flush()"},
		"an interface is sealed":      {"Close()", "Close(); seal()"},
		"an interface's method":       {"Close()", "Close() error"},
		"an alias loses a method":     {"Through", "through"},
		"an alias loses a field":      {"Shown", "shown"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, broken := promise(t), edited(t, edit...)
			require.ErrorContains(t, broken.rewrite(dir, false), "would break users")
			require.ErrorContains(t, broken.check(dir), "would break users")
			require.NoError(t, broken.rewrite(dir, true))
			assert.NoError(t, broken.check(dir))
		})
	}
}

func TestAFlagOrAPackageThatGoesIsABreak(t *testing.T) {
	dir, a := t.TempDir(), edited(t)
	a.lines = append(a.lines, "tool: flag --ranks VALUE")
	require.NoError(t, a.rewrite(dir, true))
	require.ErrorContains(t, edited(t).rewrite(dir, false), "--ranks VALUE: removed")
	a.packages = nil
	assert.ErrorContains(t, a.rewrite(dir, false), "package m/p: removed")
}

func TestAnAdditionOnlyMakesTheRecordStale(t *testing.T) {
	for _, edit := range [][]string{
		{"var Default", "func New() {}; var Default"}, {"private", "Public"}, {"type Box", "func (*Thing) Set() {}; type Box"},
	} {
		dir, grown := promise(t), edited(t, edit...)
		require.ErrorContains(t, grown.check(dir), "is stale", edit)
		require.NoError(t, grown.rewrite(dir, false))
		assert.NoError(t, grown.check(dir))
	}
}

func TestWhatUsersCannotSeeDoesNotCount(t *testing.T) {
	for _, edit := range [][]string{
		{"items", "values", "count int", "int", "return }", "return 0 }", "(p []", "(buf []"}, {"E", "Element", "V", "Value"},
		{"byte", "uint8"}, {"~int | ~uint", "~uint | ~int"}, {"private int", "other bool"}, {"Reached", "reached"},
		{"base", "core"}, {"closer; Read", "Close(); Read"},
	} {
		assert.NoError(t, edited(t, edit...).check(promise(t)), edit)
	}
}

func TestAMissingRecordIsNotAnEmptyOne(t *testing.T) {
	assert.ErrorIs(t, edited(t).rewrite(t.TempDir(), false), os.ErrNotExist)
}

func TestOnlyWhatUsersCanImportIsLoaded(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"go.mod": "module m\ngo 1.26", "internal/hidden/a.go": hiddenSource, "p/a.go": publicSource,
		"test/fake/a.go": "package fake", "tool/a.go": "package main\nfunc Exported() {}\nfunc main() {}",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	}
	loaded, err := loadPublic()
	require.NoError(t, err)
	assert.NoError(t, loaded.check(promise(t)))
}

func TestCommandsAndFlagsComeFromTheHelp(t *testing.T) {
	lines, err := listHelp([]string{"tool"}, func(words []string) (string, error) {
		root, sub := &cobra.Command{Use: "tool"}, &cobra.Command{Use: "go", Short: "Start", Run: func(*cobra.Command, []string) {}}
		sub.Flags().IntP("ranks", "n", 1, "a `count`, unlike\n--other")
		sub.Flags().Bool("tag", false, "mark lines")
		root.AddCommand(sub)
		var help strings.Builder
		root.SetOut(&help)
		root.SetArgs(append(words[1:len(words):len(words)], "--help"))
		err := root.Execute()
		return help.String(), err
	})
	require.NoError(t, err)
	assert.Equal(t, listing{
		"tool: command", "tool: flag --help", "tool: flag -h is --help",
		"tool go: command", "tool go: flag --help", "tool go: flag -h is --help",
		"tool go: flag --ranks VALUE", "tool go: flag -n is --ranks", "tool go: flag --tag",
	}, lines)
}
