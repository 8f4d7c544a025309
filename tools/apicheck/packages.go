package main

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const exportSuffix = ".export"

// private matches the paths, within the module, of the packages that promise nothing.
var private = regexp.MustCompile(`^/(test|docs|examples)(/|$)|/internal(/|$)`)

// loadPublic returns the API of the packages under the current directory.
func loadPublic() (a api, err error) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedModule | packages.NeedTypes}, "./...")
	if err != nil {
		return a, err
	}
	if packages.PrintErrors(loaded) > 0 {
		return a, errors.New("the module does not compile")
	}
	slices.SortFunc(loaded, func(p, q *packages.Package) int { return strings.Compare(p.PkgPath, q.PkgPath) })
	for _, p := range loaded {
		a.module = p.Module.Path
		if p.Name != "main" && !private.MatchString(strings.TrimPrefix(p.PkgPath, a.module)) {
			a.add(p.Types)
		}
	}
	return a, nil
}

// add adds a package, with lines for what apidiff ignores.
func (a *api) add(pkg *types.Package) {
	a.packages = append(a.packages, pkg)
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			for _, promise := range slices.Concat(members(object), allowedTypes(object.Type())) {
				a.lines = append(a.lines, strings.TrimPrefix(pkg.Path(), a.module+"/")+": "+name+promise)
			}
		}
	}
}

// readPackages reads what writePackages wrote.
func readPackages(dir, module string) (read []*types.Package, err error) {
	files := os.DirFS(dir)
	err = fs.WalkDir(files, ".", func(file string, _ fs.DirEntry, err error) error {
		relative, isExport := strings.CutSuffix(file, exportSuffix)
		if err != nil || !isExport {
			return err
		}
		data, err := fs.ReadFile(files, file)
		if err != nil {
			return err
		}
		pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, module+"/"+relative)
		read = append(read, pkg)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; restore it from git", dir, err)
	}
	return read, nil
}

// writePackages replaces dir with a file of export data for each package. They hold no source positions.
func writePackages(dir, module string, all []*types.Package) error {
	err := os.RemoveAll(dir)
	for _, pkg := range all {
		var data bytes.Buffer
		file := filepath.Join(dir, strings.TrimPrefix(pkg.Path(), module)+exportSuffix)
		err = errors.Join(err, gcexportdata.Write(&data, nil, pkg), os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, data.Bytes(), 0o666))
	}
	return err
}
