package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

// scratch is a directory that lasts as long as the tests.
var scratch string

// TestMain acts as the tutti command if the first argument is a subcommand, which saves linking that again.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	_ = flag.Set("test.parallel", "10") // the tests mostly wait for processes; the command line can override this
	var err error
	if scratch, err = os.MkdirTemp("", "tutti-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}
