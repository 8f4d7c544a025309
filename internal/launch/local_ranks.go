package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"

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

	// The rest is set by start, and serves for replacements too.
	prog           program
	work           assignment
	env, inherited environment
	shares         [][]int // the CPUs of each of work's ranks
	claims         cpuClaims
}

func newLocalRanks(groups *processGroups, stdin *os.File, forward func(rankStream, *os.File)) *localRanks {
	return &localRanks{groups: groups, stdin: stdin, forward: forward, rankOf: map[int]int{}}
}

func (l *localRanks) start(ctx context.Context, prog program, a assignment) error {
	l.prog, l.work, l.shares = prog, a, make([][]int, len(a.Ranks))
	if a.Bind {
		l.shares = divideCPUs(usableCores(), len(a.Ranks), l.claims.take)
	}
	procs := max(1, runtime.GOMAXPROCS(0)/len(a.Ranks))
	if len(l.shares[0]) > 0 {
		procs = min(procs, len(l.shares[0]))
	}
	if len(a.Ranks) <= runtime.GOMAXPROCS(0) {
		procs = max(procs, 2) // so that started calls move while the program's goroutine computes
	}
	own := ownEnv()
	l.inherited = slices.Concat(own.exported(), a.Inherited)
	l.env = slices.Concat(own, a.Env).withoutDiscovery().withDefault("GOMAXPROCS", strconv.Itoa(procs))
	if a.AmongHosts {
		var known bool
		l.env, known = l.env.listeningOn(a.Address)
		if !known {
			return fmt.Errorf("cannot tell at which address other hosts reach rank %d; name an interface or a network with --listen", a.Ranks[0])
		}
	}
	if err := checkScript(prog, l.env.get("PATH")); err != nil {
		return fmt.Errorf("cannot start rank %d: %w", a.Ranks[0], err)
	}
	for i := range a.Ranks {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.startLocalRank(i, l.env); err != nil {
			return err
		}
	}
	return nil
}

// restart starts a process that asks to join the running job. A rank that comes from another host gets the next local rank, and no CPUs of its own.
func (l *localRanks) restart(rank int) error {
	if !slices.Contains(l.work.Ranks, rank) {
		l.work.Ranks, l.shares = append(slices.Clip(l.work.Ranks), rank), append(l.shares, nil)
	}
	l.stdin = nil
	return l.startLocalRank(slices.Index(l.work.Ranks, rank), l.env.with(jobenv.Join, "1"))
}

func (l *localRanks) startLocalRank(i int, env environment) error {
	rank := l.work.Ranks[i]
	cmd := exec.Command(l.prog.path, convert[string](l.work.Args)...)
	cmd.Env = convert[string](env.forRank(rank, i, l.inherited))
	if err := l.startRank(cmd, rank, l.work.streams(rank), l.shares[i]); err != nil {
		return fmt.Errorf("cannot start rank %d: %w", rank, startError(l.prog, err))
	}
	return nil
}

func (l *localRanks) startRank(cmd *exec.Cmd, rank int, streams []rankStream, cpus []int) error {
	if rank == stdinRank && l.stdin != nil {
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
