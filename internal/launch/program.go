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

// command returns the command line of a rank, building the program in buildDir if it is Go source.
func command(ctx context.Context, program string, args []string, buildDir string) ([]string, error) {
	sources := []string{program}
	info, statErr := os.Stat(program)
	exists := statErr == nil
	executable, lookErr := exec.LookPath(program)
	switch {
	case program == "" || strings.HasPrefix(program, "-"):
		return nil, fmt.Errorf("%q is not a program; %s", program, programAdvice)
	case exists && !info.IsDir() && strings.HasSuffix(program, ".go"):
		for len(args) > 0 && strings.HasSuffix(args[0], ".go") {
			sources, args = append(sources, args[0]), args[1:]
		}
	case lookErr == nil:
		return append([]string{executable}, args...), nil
	case exists && info.IsDir():
		sources[0] = explicitPath(program)
	case exists:
		executable, err := exec.LookPath(explicitPath(program))
		if err != nil {
			return nil, fmt.Errorf("%s is not executable; make it so with chmod +x, or %s", program, programAdvice)
		}
		return append([]string{executable}, args...), nil
	case program == explicitPath(program) && !strings.Contains(program, "..."):
		return nil, fmt.Errorf("cannot find %s: %w; %s", program, errors.Unwrap(statErr), programAdvice)
	}

	executable, err := build(ctx, sources, exists, buildDir)
	return append([]string{executable}, args...), err
}

// explicitPath spells a path so that it is taken neither for an import path nor for a name on PATH.
func explicitPath(path string) string {
	first, _, _ := strings.Cut(filepath.ToSlash(path), "/")
	if filepath.IsAbs(path) || first == "." || first == ".." {
		return path
	}
	return "." + string(filepath.Separator) + path
}

// build compiles sources into dir and returns the executable. Unless onDisk, they may be a mistyped command.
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
	listed, _ := goTool(ctx, append([]string{"list", "-e", "-find", "-f", "{{.Name}}"}, sources...)).Output()
	packages := strings.Fields(string(listed))
	switch {
	case len(packages) == 0 && !onDisk:
		return fmt.Errorf("cannot find %s as a file, on PATH or as a Go package; %s", name, programAdvice)
	case len(packages) > 0 && !slices.Contains(packages, "main"):
		return fmt.Errorf("%s is not a main package; name a package main with a func main", name)
	}
	return fmt.Errorf("cannot build %s, so no rank was started; fix the errors above", name)
}

func goTool(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.SysProcAttr = childAttributes()
	return cmd
}
