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

// listEdited lists the module above, after replacing old text with new.
func listEdited(t *testing.T, oldNew ...string) listing {
	var last *types.Package
	for _, source := range [][2]string{{"m/internal/hidden", hiddenSource}, {"m/p", publicSource}} {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", strings.NewReplacer(oldNew...).Replace(source[1]), 0)
		require.NoError(t, err)
		last, err = (&types.Config{Importer: onePackage{last}}).Check(source[0], files, []*ast.File{file}, nil)
		require.NoError(t, err)
	}
	return listPackages(module{"m", []*types.Package{last}})
}

func promise(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "api.txt")
	require.NoError(t, rewrite(path, listEdited(t), true))
	return path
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
		"a type becomes an alias":     {"Kind int", "Kind = int"},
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
		"a hidden result's field":     {"Reached", "reached"},
	} {
		t.Run(name, func(t *testing.T) {
			path, broken := promise(t), listEdited(t, edit...)
			require.ErrorContains(t, rewrite(path, broken, false), "would break users")
			require.ErrorContains(t, check(path, broken), "would break users")
			require.NoError(t, rewrite(path, broken, true))
			assert.NoError(t, check(path, broken))
		})
	}
}

func TestAnAdditionOnlyMakesTheListingStale(t *testing.T) {
	for _, edit := range [][]string{
		{"var Default", "func New() {}; var Default"}, {"private", "Public"}, {"type Box", "func (*Thing) Set() {}; type Box"},
	} {
		path, grown := promise(t), listEdited(t, edit...)
		require.ErrorContains(t, check(path, grown), "is stale", edit)
		require.NoError(t, rewrite(path, grown, false))
		assert.NoError(t, check(path, grown))
	}
}

func TestWhatUsersCannotSeeDoesNotCount(t *testing.T) {
	for _, edit := range [][]string{
		{"items", "values", "count int", "int", "return }", "return 0 }", "(p []", "(buf []"}, {"E", "Element", "V", "Value"},
		{"byte", "uint8"}, {"~int | ~uint", "~uint | ~int"}, {"private int", "other bool"}, {"Aliased", "Renamed"},
		{"base", "core"}, {"closer; Read", "Close(); Read"},
	} {
		assert.NoError(t, check(promise(t), listEdited(t, edit...)), edit)
	}
}

func TestAMissingListingIsNotAnEmptyOne(t *testing.T) {
	assert.ErrorIs(t, rewrite(filepath.Join(t.TempDir(), "api.txt"), nil, false), os.ErrNotExist)
}

func TestOnlyWhatUsersCanImportIsLoaded(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"go.mod": "module m\ngo 1.26", "internal/hidden/a.go": hiddenSource, "p/a.go": publicSource,
		"tool/a.go": "package main\nfunc Exported() {}\nfunc main() {}",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o777))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	}
	m, err := loadPublic()
	require.NoError(t, err)
	assert.Equal(t, listEdited(t), listPackages(m))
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
