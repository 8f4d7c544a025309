package launch

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// An assignment is one host's part of a job.
type assignment struct {
	Ranks      []int
	Args       []string
	Env        environment // on top of the host's own
	Bind       bool
	OneOutlet  bool       // stdout and stderr end up together, where one pipe keeps a rank's lines in order
	AmongHosts bool       // the job has other hosts
	Address    netip.Addr // where those reach this one, if known
}

// An outlet is one stream of one rank's output.
type outlet struct {
	rank   int
	stderr bool
}

// stdinRank is the rank that gets the launcher's stdin.
const stdinRank = 0

func (a assignment) hasStdin() bool { return slices.Contains(a.Ranks, stdinRank) }

func (a assignment) outlets(rank int) []outlet {
	if a.OneOutlet {
		return []outlet{{rank, false}}
	}
	return []outlet{{rank, false}, {rank, true}}
}

// A change is the end of a rank or, on Unix, its stopping or going on.
type change struct {
	Rank   int
	Status syscall.WaitStatus
}

// A childChange is the same for any child process.
type childChange struct {
	pid    int
	status syscall.WaitStatus
}

func ended(status syscall.WaitStatus) bool { return status.Exited() || status.Signaled() }

// A crew is the ranks that are children of this process, be it the keeper or an agent. One goroutine starts, reaps and signals
// them, so it never signals an ID that has passed to another process. That goroutine is locked to its thread, since a child
// takes its affinity from the thread that starts it, and dies with that thread.
type crew struct {
	family *family
	stdin  *os.File
	carry  func(outlet, *os.File) // takes over the reading end of a pipe

	rankOf map[int]int // by process ID, while running
	pidOf  map[int]int // by rank, while running
}

func newCrew(family *family, stdin *os.File, carry func(outlet, *os.File)) *crew {
	return &crew{family: family, stdin: stdin, carry: carry, rankOf: map[int]int{}, pidOf: map[int]int{}}
}

func (c *crew) start(ctx context.Context, executable string, a assignment) error {
	procs := max(1, runtime.GOMAXPROCS(0)/len(a.Ranks))
	shares := make([][]int, len(a.Ranks))
	if a.Bind {
		shares = divideCPUs(usableCores(), len(a.Ranks))
	}
	if len(shares[0]) > 0 {
		procs = min(procs, len(shares[0]))
	}
	env := append(environment(os.Environ()), a.Env...).without(otherRendezvous).withDefault("GOMAXPROCS", strconv.Itoa(procs))
	if a.AmongHosts {
		var known bool
		env, known = env.listeningOn(a.Address)
		if !known {
			return fmt.Errorf("cannot tell at which address other hosts reach rank %d; name an interface or a network with --listen", a.Ranks[0])
		}
	}

	for i, rank := range a.Ranks {
		if err := ctx.Err(); err != nil {
			return err
		}
		cmd := exec.Command(executable, a.Args...)
		cmd.Env = env.with(jobenv.Rank, strconv.Itoa(rank)).with(jobenv.LocalRank, strconv.Itoa(i))
		if err := c.startRank(cmd, rank, a.outlets(rank), shares[i]); err != nil {
			return fmt.Errorf("cannot start rank %d: %w%s", rank, err, startAdvice(err))
		}
	}
	return nil
}

func startAdvice(err error) string {
	switch {
	case errors.Is(err, syscall.EMFILE):
		return "; the launcher needs 3 descriptors a rank, so raise ulimit -n or start fewer ranks"
	case errors.Is(err, syscall.ENOEXEC):
		return "; give a program built for this machine, or a script that starts with #!"
	case errors.Is(err, syscall.ENOENT):
		return "; install the interpreter or the C library that it needs, or build it with CGO_ENABLED=0"
	}
	return ""
}

func (c *crew) startRank(cmd *exec.Cmd, rank int, outlets []outlet, cpus []int) error {
	if rank == stdinRank {
		cmd.Stdin = c.stdin
	}
	for _, out := range outlets {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer func() { _ = w.Close() }()
		c.carry(out, r)
		cmd.Stderr = w
		if !out.stderr {
			cmd.Stdout = w
		}
	}
	cmd.SysProcAttr = childAttributes()

	defer pinThread(cpus)()
	pid, err := c.family.start(cmd)
	if err == nil {
		c.rankOf[pid], c.pidOf[rank] = rank, pid
	}
	return err
}

// reap returns what has happened to the ranks. It may have news when family.changed is ready.
func (c *crew) reap() []change {
	var changes []change
	for _, child := range c.family.reap() {
		rank, isRank := c.rankOf[child.pid]
		if !isRank {
			continue
		}
		if ended(child.status) {
			delete(c.rankOf, child.pid)
			delete(c.pidOf, rank)
		}
		changes = append(changes, change{rank, child.status})
	}
	return changes
}

func (c *crew) signal(ranks []int, sig syscall.Signal) {
	for _, rank := range ranks {
		if pid, running := c.pidOf[rank]; running {
			c.family.signal(pid, sig)
		}
	}
}
