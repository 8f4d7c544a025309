//go:build unix

package launch

import (
	"fmt"
	"os"
	"path/filepath"
)

// Were this left to main, an executable that forgot it, such as a test, would run itself again without end.
func init() {
	var err error
	switch {
	case len(os.Args) == 1 && os.Args[0] == keeperName:
		keep()
	case len(os.Args) == 2 && filepath.Base(os.Args[0]) == guardName:
		err = guard(os.Args[1])
	case len(os.Args) == 2 && os.Args[0] == agentName:
		err = serveHost(os.Args[1])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
