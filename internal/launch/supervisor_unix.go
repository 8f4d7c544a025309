//go:build unix

package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control"
)

// supervisorName is a supervisor's whole command line. It avoids the word tutti, so that killing the launcher by name
// leaves the supervisor to clean up.
const supervisorName = "rank-keeper"

// The supervisor reads its jobSpec and then signals from one descriptor, and writes jobResults to the other.
// An agent has its connection on the same two.
const (
	inboundFD = 3 + iota
	outboundFD
)

// forwardedSignals lists what the launcher passes on to the ranks.
func forwardedSignals() []os.Signal {
	signals := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
	}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signals
}

// runSupervised has a supervisor process execute the job, and cleans up after that process if it is killed.
func runSupervised(ctx context.Context, p jobSpec, take func(json.RawMessage)) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, forwardedSignals()...)
	defer signal.Stop(signals)

	killOrphans := adoptOrphans()
	lend := onTerminal() && !inBackground() && (len(p.Hosts) == 0 || thisMachine().is(ctx, p.Hosts[0].Host)) // the first host has rank 0
	cmd, commands, results, typed, err := startSupervisor(onTerminal() && !lend)
	if err != nil {
		return fmt.Errorf("cannot start the process that looks after the ranks: %w%s", err, limitAdvice(err))
	}
	if typed != nil {
		over := make(chan struct{})
		defer close(over)
		go relayTerminal(typed, over)
	}
	defer closeFiles(commands, results)
	defer context.AfterFunc(ctx, func() { closeFiles(commands) })()

	if control.WriteFrame(commands, p, maxMessage) != nil {
		closeFiles(commands) // the supervisor then ends with no result, which is reported below
	}
	var result jobResult
	answered := make(chan error, 1)
	go func() {
		err := control.ReadFrame(results, &result, maxMessage)
		for ; err == nil && result.FromRank != nil; err = control.ReadFrame(results, &result, maxMessage) {
			take(result.FromRank)
			result = jobResult{}
		}
		answered <- err
	}()
	err = (&signalRelay{commands: commands, supervisor: cmd.Process.Pid, lent: lend}).run(signals, answered)
	_ = cmd.Wait()
	if err != nil {
		killOrphans()
		_ = os.RemoveAll(string(p.BuildDir))
		return fmt.Errorf("the process that looks after the ranks died (%v), and the job with it", cmd.ProcessState)
	}
	if result.Code != 0 {
		return &ExitError{result.Code, string(result.Message)}
	}
	return nil
}

// startSupervisor gives the supervisor this process's stdin, or else a pipe whose other end it returns.
func startSupervisor(pipeStdin bool) (cmd *exec.Cmd, commands, results, stdin *os.File, err error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, nil, nil, nil, err
	}
	readers, writers, err := openPipes(3) // for commands, for the result and for stdin
	if err != nil {
		return nil, nil, nil, nil, err
	}
	defer closeFiles(readers[0], writers[1], readers[2])
	cmd = &exec.Cmd{
		Path: self, Args: []string{supervisorName},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{readers[0], writers[1]},
		// In another session, neither the terminal's signals nor the death of the caller's group reach the job,
		// and rank 0 can read the terminal without being in its foreground.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if pipeStdin {
		cmd.Stdin, stdin = readers[2], writers[2]
	} else {
		closeFiles(writers[2])
	}
	if err := cmd.Start(); err != nil {
		closeFiles(writers[0], readers[1], stdin)
		return nil, nil, nil, nil, err
	}
	return cmd, writers[0], readers[1], stdin, nil
}

// followLauncher passes on the signals that the launcher relays, and SIGTSTP for as long as it is stopped, since it cannot relay SIGSTOP.
// One goroutine does both, so that the SIGCONT which ends a stop comes after the last sign of it.
func followLauncher(relayed <-chan os.Signal, signals chan<- os.Signal) {
	for launcher, ticks := os.Getppid(), time.Tick(pollInterval); ; {
		select {
		case sig := <-relayed:
			signals <- sig
		case <-ticks:
			if _, isStopped := sys.ProcessState(launcher); isStopped && len(signals) == 0 {
				signals <- syscall.SIGTSTP
			}
		}
	}
}

// runSupervisor is the supervisor's main function. If its commands end, the launcher is gone, and it kills the job.
func runSupervisor() {
	// These are caught and dropped: ignoring them would make the ranks ignore them too.
	signal.Notify(make(chan os.Signal, 1), append(forwardedSignals(), syscall.SIGPIPE)...)
	syscall.CloseOnExec(inboundFD)
	syscall.CloseOnExec(outboundFD)
	commands := os.NewFile(inboundFD, "commands")
	var p jobSpec
	if control.ReadFrame(commands, &p, maxMessage) != nil {
		return
	}

	ctx, cancel := context.WithCancel(context.Background())
	relayed, signals := make(chan os.Signal), make(chan os.Signal, 16)
	go followLauncher(relayed, signals)
	go func() {
		defer cancel()
		var request signalRequest
		for control.ReadFrame(commands, &request, maxMessage) == nil {
			relayed <- request.Signal
		}
	}()

	failure, results := &ExitError{}, os.NewFile(outboundFD, "results")
	passOn := func(result json.RawMessage) { _ = control.WriteFrame(results, jobResult{FromRank: result}, maxMessage) }
	if err := p.execute(ctx, passOn, signals); err != nil && !errors.As(err, &failure) {
		failure = &ExitError{Code: 1, Message: err.Error()}
	}
	_ = control.WriteFrame(results, jobResult{Code: failure.Code, Message: control.RawString(failure.Message)}, maxMessage)
}
