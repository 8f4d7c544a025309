// Command apicheck compares the module's Go API and its command line with the record in api/.
// It runs in the root of the source tree, as make api and make check-api do.
//
// The record has two parts. go/ holds each public package's types as export data, which apidiff compares.
// tutti.txt lists what apidiff does not see: commands, flags, struct tags, the terms of constraints and the members of aliases.
package main

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/exp/apidiff"
)

const recordDir, listingFile, packagesDir = "api", "tutti.txt", "go"

func main() {
	write := flag.Bool("write", false, "rewrite the record")
	force := flag.Bool("force", false, "with -write, accept incompatible changes")
	flag.Parse()
	if err := run(*write, *force); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// An api is all that users may rely on.
type api struct {
	module   string
	packages []*types.Package
	lines    listing
}

func run(write, force bool) error {
	current, err := loadPublic()
	if err != nil {
		return err
	}
	commandLine, err := listCommand("./cmd/tutti")
	if err != nil {
		return err
	}
	current.lines = append(current.lines, commandLine...)
	if write {
		return current.rewrite(recordDir, force)
	}
	return current.check(recordDir)
}

// changesSince compares a with the record in dir. If any change is incompatible, it returns them all and an error.
func (a api) changesSince(dir string) (apidiff.Report, error) {
	lines, err := readListing(filepath.Join(dir, listingFile))
	if err != nil {
		return apidiff.Report{}, err
	}
	packages, err := readPackages(filepath.Join(dir, packagesDir), a.module)
	if err != nil {
		return apidiff.Report{}, err
	}
	report := apidiff.ModuleChanges(&apidiff.Module{Path: a.module, Packages: packages}, &apidiff.Module{Path: a.module, Packages: a.packages})
	report.Changes = append(report.Changes, lines.changesTo(a.lines)...)
	if !slices.ContainsFunc(report.Changes, func(c apidiff.Change) bool { return !c.Compatible }) {
		return report, nil
	}
	return report, fmt.Errorf("%s\nthis change would break users. Put the old thing back, and add the new one beside it.\n"+
		"To break users on purpose, run: make api BREAK_API=1", report)
}

// check fails on any change, so that additions are recorded too.
func (a api) check(dir string) error {
	report, err := a.changesSince(dir)
	if err == nil && len(report.Changes) > 0 {
		err = fmt.Errorf("%s\n%s/ is stale. If these additions are to be kept for ever, run make api and commit the result", report, dir)
	}
	return err
}

// rewrite records a, and prints the changes, since git cannot show those of export data.
// It writes nothing if there are none: export data also changes with private fields.
func (a api) rewrite(dir string, force bool) error {
	report, err := a.changesSince(dir)
	if err == nil && len(report.Changes) == 0 {
		return nil
	}
	if err != nil && !force {
		return err
	}
	fmt.Print(report)
	if err := writePackages(filepath.Join(dir, packagesDir), a.module, a.packages); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, listingFile), []byte(a.lines.String()), 0o666)
}
