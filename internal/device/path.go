package device

import (
	"fmt"
	"slices"
	"strings"
)

// A Path is how a communicator's collectives move device buffers. Package gpu documents them.
type Path uint8

// The paths, the fastest first.
const (
	Auto Path = iota
	NCCL
	IPC
	Staged
	Host
)

var pathNames = []string{"auto", "nccl", "ipc", "staged", "host"}

func (p Path) String() string {
	if p > Host {
		return fmt.Sprintf("Path(%d)", uint8(p))
	}
	return pathNames[p]
}

// ParsePath returns the path whose name is text, or Auto if that is empty. The error names source as the origin of text.
func ParsePath(source, text string) (Path, error) {
	i := slices.Index(pathNames, strings.ToLower(strings.TrimSpace(text)))
	if i < 0 && text != "" {
		return Auto, fmt.Errorf("%s is %q; set it to one of %s", source, text, strings.Join(pathNames, ", "))
	}
	return Path(max(i, 0)), nil
}
