//go:build unix

package launch

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// keeperName is a keeper's whole command line. It avoids the word tutti, so that killing the launcher by name
// leaves the keeper to clean up.
const keeperName = "rank-keeper"

// A keeper reads its plan and then signals from one descriptor, and writes its verdict to the other. An agent has its link there.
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

// runGuarded has a keeper execute the plan, and cleans up after it should it be killed.
func runGuarded(ctx context.Context, p plan) error {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, forwardedSignals()...)
	defer signal.Stop(signals)

	killOrphans := adoptOrphans()
	keeper, orders, verdicts, err := startKeeper(p.stdout)
	if err != nil {
		return fmt.Errorf("cannot start the process that looks after the ranks: %w", err)
	}
	defer func() { _, _ = orders.Close(), verdicts.Close() }()
	defer context.AfterFunc(ctx, func() { _ = orders.Close() })()

	var verdict ExitError
	answered := make(chan error, 1)
	go func() { answered <- gob.NewDecoder(verdicts).Decode(&verdict) }()
	err = relay(gob.NewEncoder(orders), p, signals, answered)
	_ = keeper.Wait()
	if err != nil {
		killOrphans()
		_ = os.RemoveAll(p.BuildDir)
		return fmt.Errorf("the process that looks after the ranks died (%v), and the job with it", keeper.ProcessState)
	}
	if verdict.Code != 0 {
		return &verdict
	}
	return nil
}

// repeatedSignals is never read.
var repeatedSignals = make(chan os.Signal, 1)

// relay sends the keeper its plan, and then signals until it answers. A failed send shows up as a failed answer.
func relay(orders *gob.Encoder, p plan, signals <-chan os.Signal, answered <-chan error) error {
	_ = orders.Encode(p)
	for {
		select {
		case err := <-answered:
			return err
		case sig := <-signals:
			if asksToEnd(sig) {
				// A repeat may come just as the job has ended, and must not kill the launcher before it has said how.
				signal.Notify(repeatedSignals, sig)
			}
			_ = orders.Encode(sig.(syscall.Signal))
			if sig == syscall.SIGTSTP {
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			}
		}
	}
}

func startKeeper(stdout *os.File) (keeper *exec.Cmd, orders, verdicts *os.File, err error) {
	self, err := ownExecutable()
	if err != nil {
		return nil, nil, nil, err
	}
	keeperOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer func() { _ = keeperOrders.Close() }()
	verdicts, keeperVerdicts, err := os.Pipe()
	if err != nil {
		_ = orders.Close()
		return nil, nil, nil, err
	}
	defer func() { _ = keeperVerdicts.Close() }()
	keeper = &exec.Cmd{
		Path: self, Args: []string{keeperName},
		Stdin: os.Stdin, Stdout: stdout, Stderr: os.Stderr,
		ExtraFiles: []*os.File{keeperOrders, keeperVerdicts},
		// In another session, neither the terminal's signals nor the death of the caller's group reach the job,
		// and rank 0 can read the terminal without being in its foreground.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := keeper.Start(); err != nil {
		_, _ = orders.Close(), verdicts.Close()
		return nil, nil, nil, err
	}
	return keeper, orders, verdicts, nil
}

// keep is the keeper's main function. The end of its orders means that the launcher is gone, and kills the job.
func keep() {
	// These are caught and dropped: ignoring them would make the ranks ignore them too.
	signal.Notify(make(chan os.Signal, 1), append(forwardedSignals(), syscall.SIGPIPE)...)
	syscall.CloseOnExec(inboundFD)
	syscall.CloseOnExec(outboundFD)
	orders := gob.NewDecoder(os.NewFile(inboundFD, "orders"))
	var p plan
	if orders.Decode(&p) != nil {
		return
	}

	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 16)
	go func() {
		defer cancel()
		for sig := syscall.Signal(0); orders.Decode(&sig) == nil; {
			signals <- sig
		}
	}()

	verdict := &ExitError{}
	if err := p.execute(ctx, signals); err != nil && !errors.As(err, &verdict) {
		verdict = &ExitError{Code: 1, Message: err.Error()}
	}
	_ = gob.NewEncoder(os.NewFile(outboundFD, "verdict")).Encode(verdict)
}
