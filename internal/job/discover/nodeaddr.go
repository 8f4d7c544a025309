package discover

import (
	"context"
	"net"
	"os/exec"
	"regexp"
	"time"
)

const nodeAddrTimeout = 10 * time.Second

var nodeAddrField = regexp.MustCompile(`\bNodeAddr=(\S+)`)

// nodeAddr returns a node's name if that resolves. It need not, since Slurm reaches the node at its NodeAddr.
func nodeAddr(ctx context.Context, node string) string {
	lookup, cancel := context.WithTimeout(ctx, nodeAddrTimeout)
	defer cancel()
	if _, err := net.DefaultResolver.LookupHost(lookup, node); err == nil {
		return node
	}
	query, cancel := context.WithTimeout(ctx, nodeAddrTimeout)
	defer cancel()
	description, _ := exec.CommandContext(query, "scontrol", "show", "node", node).Output() // without it, the name's error is reported
	if field := nodeAddrField.FindSubmatch(description); field != nil {
		return string(field[1])
	}
	return node
}
