package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A rankStream is the stdout or the stderr of one rank.
type rankStream struct {
	rank   int
	stderr bool
}

// stdinRank is the rank that gets the launcher's stdin.
const stdinRank = 0

func (a assignment) hasStdin() bool { return slices.Contains(a.Ranks, stdinRank) }

func (a assignment) streams(rank int) []rankStream {
	if a.MergeOutput {
		return []rankStream{{rank, false}}
	}
	return []rankStream{{rank, false}, {rank, true}}
}

// A childChange is a [change] of any child process.
type childChange struct {
	pid    int
	status syscall.WaitStatus
}

func ended(status syscall.WaitStatus) bool { return status.Exited() || status.Signaled() }

// localRanks are the ranks that are children of this process, which is the supervisor or an agent.
//
// One goroutine starts, reaps and signals them, so it never signals an ID that has passed to another process. That goroutine
// must be locked to its thread, since a child takes its affinity from the thread that starts it, and dies with that thread.
type localRanks struct {
	groups  *processGroups
	stdin   *os.File
	forward func(rankStream, *os.File) // takes over the reading end of a pipe

	rankOf map[int]int // by process ID, while running
}

func newLocalRanks(groups *processGroups, stdin *os.File, forward func(rankStream, *os.File)) *localRanks {
	return &localRanks{groups: groups, stdin: stdin, forward: forward, rankOf: map[int]int{}}
}

func (l *localRanks) start(ctx context.Context, executable string, a assignment) error {
	procs := max(1, runtime.GOMAXPROCS(0)/len(a.Ranks))
	shares := make([][]int, len(a.Ranks))
	if a.Bind {
		shares = divideCPUs(usableCores(), len(a.Ranks))
	}
	if len(shares[0]) > 0 {
		procs = min(procs, len(shares[0]))
	}
	if len(a.Ranks) <= runtime.GOMAXPROCS(0) {
		procs = max(procs, 2) // so that started calls move while the program's goroutine computes
	}
	env := append(environment(convert[control.RawString](os.Environ())), a.Env...).without(otherDiscovery).withDefault("GOMAXPROCS", strconv.Itoa(procs))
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
		cmd := exec.Command(executable, convert[string](a.Args)...)
		cmd.Env = convert[string](env.with(jobenv.Rank, strconv.Itoa(rank)).with(jobenv.LocalRank, strconv.Itoa(i)))
		if err := l.startRank(cmd, rank, a.streams(rank), shares[i]); err != nil {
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

func (l *localRanks) startRank(cmd *exec.Cmd, rank int, streams []rankStream, cpus []int) error {
	if rank == stdinRank {
		cmd.Stdin = l.stdin
	}
	for _, out := range streams {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer func() { _ = w.Close() }()
		l.forward(out, r)
		cmd.Stderr = w
		if !out.stderr {
			cmd.Stdout = w
		}
	}
	cmd.SysProcAttr = childAttributes()

	defer pinThread(cpus)()
	pid, err := l.groups.start(cmd)
	if err == nil {
		l.rankOf[pid] = rank
	}
	return err
}

// reap returns what has happened to the ranks. Call it when groups.changed is ready.
func (l *localRanks) reap() []change {
	var changes []change
	for _, child := range l.groups.reap() {
		rank, isRank := l.rankOf[child.pid]
		if !isRank {
			continue
		}
		if ended(child.status) {
			delete(l.rankOf, child.pid)
		}
		changes = append(changes, change{rank, child.status})
	}
	return changes
}

func (l *localRanks) signal(ranks []int, sig syscall.Signal) {
	for pid, rank := range l.rankOf {
		if slices.Contains(ranks, rank) {
			l.groups.signal(pid, sig)
		}
	}
}
