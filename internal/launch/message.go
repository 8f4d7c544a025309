package launch

import (
	"net/netip"
	"syscall"

	"github.com/tutti/tutti/internal/net/netaddr"
)

// A message passes between the keeper and an agent, which are copies of one executable. One of its fields is set.
//
// Only the keeper opens streams for the program, stdin and output, so their order tells them apart.
// Each stream that the agent opens is a rank's connection to the bootstrap service.
type message struct {
	Beat bool

	// From the keeper, in this order.
	Setup  *setup      // a stream follows, if the program is copied
	Start  *assignment // streams follow: stdin, if the host has its rank, and then each outlet
	Signal *signalOrder
	Finish bool // kill what is left, and close the outlets

	// From the agent.
	Ready   *readiness
	Changes []change
	Failure agentError
}

// A setup is what a host must do before any rank starts anywhere.
type setup struct {
	Program  string // a file name
	Source   programSource
	Size     int64  // of a program that is copied
	Path     string // where to look up the program, if not on the host's own PATH
	Dir      string
	Name     string // the host's, as listed
	Launcher machine
}

// A programSource is where a host gets the program.
type programSource int

const (
	copied programSource = iota
	onPath
	sameAsAgent
)

type readiness struct {
	Machine    string     // its identity
	Address    netip.Addr // where other hosts reach it, if known
	Interfaces netaddr.Interfaces
}

type signalOrder struct {
	Ranks  []int
	Signal syscall.Signal
}

// An agentError is an agent's reason for not starting its ranks.
type agentError string

func (e agentError) Error() string { return string(e) }
