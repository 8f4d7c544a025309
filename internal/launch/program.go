package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const programAdvice = "give a Go package such as ./cmd/app, .go files, or an executable"

// A program is what each rank runs.
type program struct {
	name   string // as the user gave it
	path   string
	onPath bool // it was given as a bare name, which each host looks up for itself
	built  bool
	args   []string
}

// findProgram builds the named program in buildDir if it is Go source. Unless it runsHere, a bare name need not be on this host's PATH.
func findProgram(ctx context.Context, name string, args []string, buildDir string, runsHere bool) (program, error) {
	isBare := name == filepath.Base(name)
	sources := []string{name}
	info, statErr := os.Stat(name)
	exists := statErr == nil
	executable, lookErr := exec.LookPath(name)
	switch {
	case name == "" || strings.HasPrefix(name, "-"):
		return program{}, fmt.Errorf("%q is not a program; %s", name, programAdvice)
	case exists && !info.IsDir() && strings.HasSuffix(name, ".go"):
		for len(args) > 0 && strings.HasSuffix(args[0], ".go") {
			sources, args = append(sources, args[0]), args[1:]
		}
	case lookErr == nil:
		return program{name: name, path: executable, onPath: isBare, args: args}, nil
	case exists && info.IsDir():
		sources[0] = explicitPath(name)
	case exists:
		executable, err := exec.LookPath(explicitPath(name))
		if err != nil && info.Mode()&0o111 == 0o111 {
			return program{}, fmt.Errorf("%s may not be run, so its disk may be mounted noexec; move it to another", name)
		} else if err != nil {
			return program{}, fmt.Errorf("%s is not executable; make it so with chmod +x, or %s", name, programAdvice)
		}
		return program{name: name, path: executable, args: args}, nil
	case name == explicitPath(name) && !strings.Contains(name, "..."):
		return program{}, fmt.Errorf("cannot find %s: %w; %s", name, errors.Unwrap(statErr), programAdvice)
	case runsHere && isBare && unusableOnPath(name, lookErr) != nil:
		return program{}, unusableOnPath(name, lookErr)
	case !runsHere && isBare && len(packageNames(ctx, sources)) == 0:
		return program{name: name, path: name, onPath: true, args: args}, nil
	}

	executable, err := build(ctx, sources, exists, buildDir)
	return program{name: name, path: executable, built: true, args: args}, err
}

// explicitPath spells a path so that it is taken neither for an import path nor for a name on PATH.
func explicitPath(path string) string {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	if filepath.IsAbs(path) || first == "." || first == ".." {
		return path
	}
	return "." + string(filepath.Separator) + path
}

// build compiles sources into dir and returns the executable. Unless they are onDisk, the error allows for a mistyped command.
func build(ctx context.Context, sources []string, onDisk bool, dir string) (string, error) {
	name := strings.Join(sources, " ")
	if _, err := exec.LookPath("go"); err != nil {
		if !onDisk {
			return "", fmt.Errorf("cannot find %s as a file or on PATH, nor the go tool to build it as a package; "+
				"check the name, or put go on PATH", name)
		}
		return "", fmt.Errorf("cannot build %s: the go tool is not on PATH; install Go, or give an executable", name)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", fmt.Errorf("cannot build %s: %w; set TMPDIR to a writable directory", name, err)
	}
	binDir := filepath.Join(dir, "bin") + string(filepath.Separator)
	verb := []string{"build", "-o", binDir}
	if !onDisk && strings.Contains(name, "@") {
		verb = []string{"install"}
	}
	cmd := goTool(ctx, slices.Concat(verb, []string{"-buildvcs=false"}, sources))
	// The tool's own temporary files go in dir too, since it leaves them behind if it is killed.
	cmd.Env = append(os.Environ(), "GOBIN="+binDir, "GOTMPDIR="+dir)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if cmd.Run() != nil {
		return "", diagnose(ctx, sources, onDisk)
	}
	built, _ := os.ReadDir(binDir)
	if len(built) != 1 {
		return "", fmt.Errorf("%s holds %d programs; name exactly one main package", name, len(built))
	}
	return binDir + built[0].Name(), nil
}

// diagnose says what to change after a failed build.
func diagnose(ctx context.Context, sources []string, onDisk bool) error {
	name := strings.Join(sources, " ")
	packages := packageNames(ctx, sources)
	switch {
	case len(packages) == 0 && !onDisk:
		return fmt.Errorf("cannot find %s as a file, on PATH or as a Go package; %s", name, programAdvice)
	case len(packages) > 0 && !slices.Contains(packages, "main"):
		return fmt.Errorf("%s is not a main package; name a package main with a func main", name)
	}
	return fmt.Errorf("cannot build %s, so no rank was started; fix the errors above", name)
}

func packageNames(ctx context.Context, sources []string) []string {
	listed, _ := goTool(ctx, append([]string{"list", "-e", "-find", "-f", "{{.Name}}"}, sources...)).Output()
	return strings.Fields(string(listed))
}

func goTool(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}
