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
	cmd, commands, results, err := startSupervisor()
	if err != nil {
		return fmt.Errorf("cannot start the process that looks after the ranks: %w", err)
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
	err = relaySignals(commands, signals, answered)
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

// repeatedSignals is never read. It only keeps signals from killing this process.
var repeatedSignals = make(chan os.Signal, 1)

// relaySignals sends signals to the supervisor until it answers. A failed send shows up as a failed answer.
func relaySignals(commands *os.File, signals <-chan os.Signal, answered <-chan error) error {
	for {
		select {
		case err := <-answered:
			return err
		case sig := <-signals:
			if asksToEnd(sig) {
				// A repeat may come just as the job has ended, and must not kill the launcher before it has printed the result.
				signal.Notify(repeatedSignals, sig)
			}
			_ = control.WriteFrame(commands, signalRequest{Signal: sig.(syscall.Signal)}, maxMessage)
			if sig == syscall.SIGTSTP {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
		}
	}
}

func startSupervisor() (cmd *exec.Cmd, commands, results *os.File, err error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, nil, nil, err
	}
	readers, writers, err := openPipes(2) // for commands and for the result
	if err != nil {
		return nil, nil, nil, err
	}
	defer closeFiles(readers[0], writers[1])
	cmd = &exec.Cmd{
		Path: self, Args: []string{supervisorName},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{readers[0], writers[1]},
		// In another session, neither the terminal's signals nor the death of the caller's group reach the job,
		// and rank 0 can read the terminal without being in its foreground.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		closeFiles(writers[0], readers[1])
		return nil, nil, nil, err
	}
	return cmd, writers[0], readers[1], nil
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
	signals := make(chan os.Signal, 16)
	go func() {
		defer cancel()
		var request signalRequest
		for control.ReadFrame(commands, &request, maxMessage) == nil {
			signals <- request.Signal
		}
	}()

	failure, results := &ExitError{}, os.NewFile(outboundFD, "results")
	passOn := func(result json.RawMessage) { _ = control.WriteFrame(results, jobResult{FromRank: result}, maxMessage) }
	if err := p.execute(ctx, passOn, signals); err != nil && !errors.As(err, &failure) {
		failure = &ExitError{Code: 1, Message: err.Error()}
	}
	_ = control.WriteFrame(results, jobResult{Code: failure.Code, Message: control.RawString(failure.Message)}, maxMessage)
}
