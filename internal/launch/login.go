package launch

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/timed"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/heartbeat"
)

const (
	// stageMark starts the lines that tell how far a host has got, among whatever else its login prints.
	stageMark    = "tutti-stage: "
	stageReady   = "ready"
	watchdogName = "rank-guard"
	// minLoginTimeout is longer than ssh's ConnectTimeout, whose error message is better.
	minLoginTimeout = 15 * time.Second
)

// loginScript copies and starts the agent. It goes to sh's standard input, so the login shell has nothing to parse.
// The braces make sh read all of it first. Since sh and head may read ahead, nothing is sent until they ask.
// Until the agent runs, only watch_copier would notice that the network has gone.
const loginScript = `{
stage() { echo; echo "` + stageMark + `$*"; }
stage $(uname -sm)
read go || exit
dir=%[1]s; dir=${dir:-${TMPDIR:-/tmp}}/%[2]s
watchdog=$dir/` + watchdogName + `
trap 'exit 1' HUP INT TERM PIPE
trap 'rm -rf "$dir"' EXIT
watch_copier() {
	trap 'kill $!; wait $!; exit' TERM
	idle=0
	while kill -0 $copier; do
		sleep 1 & wait $!
		before=$size size=$(wc -c <"$watchdog") idle=$((idle + 1))
		test "$size" = "$before" || idle=0
		test $idle -ne %[5]d || kill $copier
	done
}
copy() {
	head -c %[3]d <&3 >"$watchdog" & copier=$!
	watch_copier >/dev/null 2>&1 & watcher=$!
	wait $copier
	{ kill $watcher; wait $watcher; } 2>/dev/null
	test $(wc -c <"$watchdog") -eq %[3]d
}
mkdir -m 700 "$dir" && copy 3<&0 || { stage unwritable; exit 1; }
chmod 700 "$watchdog" && test -x "$watchdog" || { stage noexec; exit 1; }
"$watchdog" %[4]v
exit
}
`

// startAgent logs in, copies the agent to the host, and returns once that is ready for its connection.
func startAgent(ssh *sshProcess, h hostlist.Host, agent sharedFile, env environment, loggedIn func()) error {
	timeout := env.silenceLimit()
	if timeout != 0 {
		timeout = max(timeout, minLoginTimeout)
	}
	var progress heartbeat.Listener
	stall, stop := progress.WithLimit(context.Background(), timeout)
	defer stop()
	defer context.AfterFunc(stall, ssh.kill)()
	failure := func(what, advice string) error {
		timed.Wait(ssh.exited, stderrWait) // lets ssh print its own error
		ssh.disconnect()
		if stall.Err() != nil {
			what += fmt.Sprintf(": nothing has happened for %v", timeout)
		}
		return fmt.Errorf("%s; %s%s", what, advice, ssh.stderr.quote())
	}

	const never = -1
	fmt.Fprintf(ssh.pipes, loginScript, shellQuote(env.get("TMPDIR")), workDirPrefix+rand.Text(), agent.info.Size(),
		env.silenceLimit(), cmp.Or(int(timeout.Seconds()), never))
	system, err := nextStage(ssh)
	if err != nil {
		return failure("cannot log in to host "+h.Name, fmt.Sprintf("check that '%s %s true' works and asks no question", ssh.name, h.Destination()))
	}
	loggedIn()
	if err := checkSystem(system); err != nil {
		return fmt.Errorf("host %s %w", h.Name, err)
	}

	ssh.stderr.clear()
	ssh.hasCopies.Store(true)
	go func() {
		_, _ = io.Copy(ssh.pipes, io.TeeReader(io.MultiReader(strings.NewReader("go\n"), agent.reader()), progressWriter{&progress}))
	}()
	switch stage, _ := nextStage(ssh); stage {
	case stageReady:
		return nil
	case "unwritable":
		return failure("cannot write to the temporary directory of host "+h.Name, tempDirAdvice)
	case "noexec":
		return failure("cannot run programs in the temporary directory of host "+h.Name+", which may be mounted noexec", tempDirAdvice)
	}
	if stall.Err() != nil {
		return failure("cannot copy tutti's agent to host "+h.Name, "check the network")
	}
	return failure("cannot start tutti's agent on host "+h.Name, "if the host has another C library, build tutti with CGO_ENABLED=0")
}

const tempDirAdvice = "name another with -x TMPDIR=DIR"

type progressWriter struct{ *heartbeat.Listener }

func (w progressWriter) Write(p []byte) (int, error) {
	w.Hear()
	return len(p), nil
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func nextStage(ssh *sshProcess) (string, error) {
	for {
		line, err := ssh.stdout.ReadSlice('\n')
		if stage, found := bytes.CutPrefix(line, []byte(stageMark)); found && err == nil {
			return string(bytes.TrimSpace(stage)), nil
		}
		_, _ = ssh.stderr.Write(line)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", err
		}
	}
}

// architectures are Go's names for those that uname calls something else.
var architectures = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i686": "386", "armv6l": "arm", "armv7l": "arm", "loongarch64": "loong64",
}

// checkSystem refuses a host whose uname -sm shows another platform. With no such output, it lets the agent be tried.
func checkSystem(uname string) error {
	system, machine, ok := strings.Cut(strings.ToLower(uname), " ")
	theirs, ours := system+"/"+cmp.Or(architectures[machine], machine), runtime.GOOS+"/"+runtime.GOARCH
	if ok && theirs != ours {
		return fmt.Errorf("is %s, and cannot run programs copied from this %s machine; run tutti on a host of the same kind", theirs, ours)
	}
	return nil
}
