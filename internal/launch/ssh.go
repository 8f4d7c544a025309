package launch

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/launch/hostlist"
)

const (
	cleanUpWait = 5 * time.Second // for a host to clean up after it is disconnected
	stderrWait  = 2 * time.Second // for processes that hold the stderr of an ssh that has ended
)

// sshOptions are one word each, for wrappers that skip options without knowing them.
var sshOptions = []string{
	"-T",              // a terminal would garble the data
	"-oBatchMode=yes", // nobody can answer a prompt, and empty passwords might lock the account
	"-oConnectTimeout=10",
	"-oControlMaster=no", // a master that began here would end with the job, and take the user's other sessions with it
}

// An sshProcess is an ssh whose remote command is a shell that reads its standard input.
type sshProcess struct {
	name   string // the command, as the user would type it
	cmd    *exec.Cmd
	pipes  *pipePair
	stdout *bufio.Reader
	stderr tailBuffer // also has what the login prints on stdout

	exited       chan struct{}
	stderrClosed chan struct{} // closed at the end of stderr
	hasCopies    atomic.Bool   // the host may have files to remove
	disconnected atomic.Bool
}

// sshCommand has a shell parse a custom command, as git does. Our options come after the user's, since ssh keeps the first value.
func sshCommand(custom string, h hostlist.Host) *exec.Cmd {
	args := []string{h.Destination(), "/bin/sh"}
	words := strings.Fields(custom)
	if len(words) == 0 || filepath.Base(words[0]) == "ssh" {
		args = slices.Concat(sshOptions, args)
	}
	if len(words) == 0 {
		return exec.Command("ssh", args...)
	}
	return exec.Command("/bin/sh", append([]string{"-c", "exec env " + strings.TrimSpace(custom) + ` "$@"`, "sh"}, args...)...)
}

func startSSH(custom string, h hostlist.Host) (*sshProcess, error) {
	s := &sshProcess{name: cmp.Or(strings.TrimSpace(custom), "ssh"), cmd: sshCommand(custom, h), exited: make(chan struct{}), stderrClosed: make(chan struct{})}
	switch err := s.start(); {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("cannot reach host %s: ssh is not on PATH; install OpenSSH's client, or name another command with --ssh", h.Name)
	case err != nil:
		return nil, fmt.Errorf("cannot start ssh for host %s: %w", h.Name, err)
	}
	return s, nil
}

func (s *sshProcess) start() error {
	readers, writers, err := openPipes(3) // for stdin, stdout and stderr
	if err != nil {
		return err
	}
	defer closeFiles(readers[0], writers[1], writers[2])
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr, s.cmd.SysProcAttr = readers[0], writers[1], writers[2], childAttributes()
	if err := s.cmd.Start(); err != nil {
		closeFiles(writers[0], readers[1], readers[2])
		return err
	}
	s.stdout = bufio.NewReader(readers[1])
	s.pipes = &pipePair{in: readers[1], out: writers[0], buffered: s.stdout}
	go func() {
		defer close(s.exited)
		_ = s.cmd.Wait() // this also returns if processGroups.reap reaps it first
	}()
	go func() {
		defer close(s.stderrClosed)
		_, _ = io.Copy(&s.stderr, readers[2])
		closeFiles(readers[2])
	}()
	return nil
}

// disconnect closes the connection, and waits a while for the host to clean up.
func (s *sshProcess) disconnect() {
	s.disconnected.Store(true)
	_ = s.pipes.Close()
	if s.hasCopies.Load() {
		timed.Wait(s.exited, cleanUpWait)
	}
	s.kill()
}

// kill ends ssh, and waits for the rest of its stderr.
func (s *sshProcess) kill() {
	_ = s.pipes.Close()
	_ = s.cmd.Process.Kill()
	<-s.exited
	timed.Wait(s.stderrClosed, stderrWait)
}

// A tailBuffer keeps the end of what ssh and the host's shell have printed.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	const kept = 1 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = slices.Delete(t.text, 0, max(0, len(t.text)-kept))
	return len(p), nil
}

func (t *tailBuffer) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = nil
}

// quote returns the text as the end of an error message.
func (t *tailBuffer) quote() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := strings.FieldsFunc(string(t.text), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	return "; ssh said:\n    " + strings.Join(lines, "\n    ")
}
