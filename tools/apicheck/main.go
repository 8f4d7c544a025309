// Command apicheck holds the module's exported API, and its command line, to the listing in api/.
// It runs in the root of the source tree, as make api and make check-api do.
//
// Each line of the listing is a promise. So a compatible change only adds lines, and an incompatible one loses some.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
)

const listingPath = "api/tutti.txt"

func main() {
	write := flag.Bool("write", false, "rewrite the listing")
	force := flag.Bool("force", false, "with -write, accept incompatible changes")
	flag.Parse()
	if err := run(*write, *force); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(write, force bool) error {
	packages, err := loadPublic()
	if err != nil {
		return err
	}
	commandLine, err := listCommand("./cmd/tutti")
	if err != nil {
		return err
	}
	current := slices.Concat(listPackages(packages), commandLine)
	if write {
		return rewrite(listingPath, current, force)
	}
	return check(listingPath, current)
}
