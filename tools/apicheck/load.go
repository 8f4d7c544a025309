package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A module is the packages that users can import.
type module struct {
	path   string
	public []*types.Package
}

// loadPublic reads the types of the current directory's packages from what the compiler made of them.
func loadPublic() (m module, err error) {
	out, err := output("go", "list", "-export", "-deps", "-f",
		"{{.ImportPath}}\t{{.Export}}\t{{if and (not .DepOnly) .GoFiles (ne .Name `main`)}}{{.Module.Path}}{{end}}", "./...")
	if err != nil {
		return m, err
	}
	compiled := map[string]string{}
	var public []string
	for line := range strings.Lines(out) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, file, owner := fields[0], fields[1], fields[2]
		compiled[path] = file
		if owner != "" && !isInternal(path) {
			m.path, public = owner, append(public, path)
		}
	}
	slices.Sort(public)
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range public {
		pkg, err := loader.Import(path)
		if err != nil {
			return m, err
		}
		m.public = append(m.public, pkg)
	}
	return m, nil
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// relative returns the package's path within the module, or all of it if it lies outside.
func (m module) relative(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), m.path+"/")
}

// hides reports whether the type is the module's, and users cannot name it as it is declared.
func (m module) hides(name *types.TypeName) bool {
	pkg := name.Pkg()
	return pkg != nil && strings.HasPrefix(pkg.Path()+"/", m.path+"/") && (!name.Exported() || isInternal(pkg.Path()))
}

func output(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return string(out), nil
}
