//go:build unix

package launch

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
)

// The role is chosen here and not in main, since an executable that forgot to, such as a test, would start itself without end.
func init() {
	var err error
	switch {
	case len(os.Args) == 1 && os.Args[0] == supervisorName:
		runSupervisor()
	case len(os.Args) == 2 && filepath.Base(os.Args[0]) == watchdogName:
		err = inCopyDir(func(string) error { return runWatchdog(os.Args[1]) })
	case len(os.Args) == 2 && os.Args[0] == agentName:
		err = inCopyDir(func(dir string) error { return runAgent(dir, os.Args[1]) })
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// inCopyDir gives role the directory that the login script has copied this executable to, and then removes that.
// So any other directory is refused.
func inCopyDir(role func(dir string) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir := filepath.Dir(self)
	if !strings.HasPrefix(filepath.Base(dir), workDirPrefix) {
		return fmt.Errorf("%s is only for tutti run to start", os.Args[0])
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return role(dir)
}

// runWatchdog is the main function of the agent's parent. Each of the two cleans up if the other is killed.
func runWatchdog(silence string) error {
	self, err := ownExecutable()
	if err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), forwardedSignals()...)
	killOrphans := adoptOrphans()
	defer killOrphans()
	agent := &exec.Cmd{
		Path: self, Args: []string{agentName, silence},
		Stderr: os.Stderr, ExtraFiles: []*os.File{os.Stdin, os.Stdout}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := agent.Run(); err != nil {
		return fmt.Errorf("%s: %w", agentName, err)
	}
	return nil
}
