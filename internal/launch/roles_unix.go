//go:build unix

package launch

import (
	"fmt"
	"os"
	"path/filepath"
)

// The role is chosen here and not in main, since an executable that forgot to, such as a test, would start itself without end.
func init() {
	var err error
	switch {
	case len(os.Args) == 1 && os.Args[0] == supervisorName:
		runSupervisor()
	case len(os.Args) == 2 && filepath.Base(os.Args[0]) == watchdogName:
		err = runWatchdog(os.Args[1])
	case len(os.Args) == 2 && os.Args[0] == agentName:
		err = runAgent(os.Args[1])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
