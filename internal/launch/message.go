package launch

import (
	"encoding/json"
	"net/netip"
	"syscall"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// The messages in this file pass between copies of one executable, in the frames of package control.
// Whatever comes from the user or the system need not be UTF-8, and so is a [control.RawString].
// Output, stdin and programs are not messages: they travel unencoded, on streams of their own.

// maxMessage leaves room for the longest command line and environment, and the longest list of hosts.
const maxMessage = 64 << 20

// convert converts each string of a list.
func convert[To, From ~string](list []From) []To {
	converted := make([]To, len(list))
	for i, s := range list {
		converted[i] = To(s)
	}
	return converted
}

// A jobSpec is a checked [Job]. It is the launcher's first message to the supervisor; the rest are signalRequests.
type jobSpec struct {
	Path, SSH, BuildDir  control.RawString
	Args                 []control.RawString
	Env                  environment // what every rank gets on any host, including the transport and the job's files
	Inherited            environment // the part of that which the launcher has not set itself
	Ranks, MaxRestarts   int
	Hosts                []hostlist.Share
	Tag, Bind, KeepGoing bool
	Results              bool // ranks may call SendResult
}

// A signalRequest asks for a signal to be sent to ranks. The launcher names none, and means all.
type signalRequest struct {
	Ranks  []int `json:",omitempty"`
	Signal syscall.Signal
}

// A jobResult is a message from the supervisor to the launcher. The last holds an [ExitError], or the code 0.
type jobResult struct {
	FromRank json.RawMessage `json:",omitempty"` // in every earlier one: what a rank gave to SendResult
	Code     int
	Message  control.RawString
}

// A message passes between the supervisor and an agent. One of its fields is set.
//
// Only the supervisor opens streams for the program, stdin and output, so their order tells them apart.
// Each stream that the agent opens is a rank's connection to the bootstrap service.
type message struct {
	Heartbeat bool `json:",omitempty"`

	// From the supervisor, in this order.
	Setup   *setup         `json:",omitempty"` // the program's stream follows, if the agent asks for it
	Start   *assignment    `json:",omitempty"` // streams follow: stdin, if the host has its rank, and then each rankStream
	Restart *int           `json:",omitempty"` // a rank to replace; its rankStreams follow
	Signal  *signalRequest `json:",omitempty"`
	Finish  bool           `json:",omitempty"` // kill what is left, and close the output streams

	// From the agent.
	WantsProgram bool              `json:",omitempty"`
	Ready        *hostInfo         `json:",omitempty"`
	Changes      []change          `json:",omitempty"`
	Resumes      int               `json:",omitempty"` // with Changes: how many times the agent had sent SIGCONT before it saw them
	Failure      control.RawString `json:",omitempty"` // an agentError
}

// A setup is what a host must do before any rank starts anywhere.
type setup struct {
	Program  control.RawString // as the user gave it
	File     control.RawString // where the launcher has it
	Source   programSource
	Size     int64
	Digest   []byte            // of its content, if the host may have it too
	Path     control.RawString // where to look up the program, if not on the host's own PATH
	Dir      control.RawString
	Name     string // the host's, as listed
	Launcher machine
}

// A programSource is where a host gets the program.
type programSource int

const (
	copied programSource = iota // unless the host has the same file at the same path
	onPath
	sameAsAgent
)

// A hostInfo is an agent's answer to a setup.
type hostInfo struct {
	Machine    string     // as in machine.Identity
	Address    netip.Addr // where other hosts reach it, if known
	Interfaces netaddr.Interfaces
	Warnings   []control.RawString
}

// An assignment is one host's part of a job.
type assignment struct {
	Ranks       []int
	Args        []control.RawString
	Env         environment // on top of the host's own
	Inherited   environment // as in jobSpec
	Bind        bool
	MergeOutput bool       // stdout and stderr go to one file, so each rank gets one pipe, which keeps its lines in order
	AmongHosts  bool       // the job has other hosts
	Address     netip.Addr // where those reach this one, if known
}

// A change is the end of a rank or, on Unix, its being stopped or continued.
type change struct {
	Rank   int
	Status syscall.WaitStatus
}

// An agentError is an agent's reason for not starting its ranks.
type agentError string

func (e agentError) Error() string { return string(e) }
