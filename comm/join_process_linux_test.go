package comm_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/secure"
)

const (
	rankProcessVariable = "TUTTI_TEST_RANK_PROCESS"
	jobSecret           = "correct-horse-battery-staple"
)

// With rankProcessVariable set, the test binary runs commands from its input, and answers each with "ok" or an error.
func init() {
	if os.Getenv(rankProcessVariable) == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	var state rankProcessState
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, argument, _ := strings.Cut(lines.Text(), " ")
		answer := "ok"
		if err := state.run(ctx, verb, argument); err != nil {
			answer = strconv.Quote(err.Error())
		}
		fmt.Println(answer)
	}
	cancel()
	os.Exit(0)
}

type rankProcessState struct {
	c     *comm.Comm
	files []*os.File
}

func (s *rankProcessState) run(ctx context.Context, verb, argument string) (err error) {
	number, _ := strconv.Atoi(argument)
	switch verb {
	case "init":
		s.c, err = comm.Init(ctx)
	case "barrier":
		err = s.c.Do(ctx, comm.Barrier())
	case "send":
		err = s.c.Do(ctx, comm.Send([]int{1}, number, 0))
	case "receive":
		err = s.c.Do(ctx, comm.Recv([]int{0}, number, 0))
	case "listen":
		err = s.c.Do(ctx, comm.Recv([]int{0}, comm.AnyRank, 0))
	case "broadcast":
		err = s.c.Do(ctx, comm.Broadcast([]int{0}, number))
	case "spin":
		spin(number)
	case "close":
		err = s.c.Close()
	case "serve":
		err = serveShared(argument)
	case "spare-descriptors":
		err = s.spareDescriptors(number)
	case "forbid-segments":
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{})
	case "become-user":
		err = errors.Join(syscall.Setgroups(nil), syscall.Setgid(number), syscall.Setuid(number))
	case "await-segment":
		var conn net.Conn
		if conn, err = net.Dial("unix", argument); err == nil {
			_, err = conn.Read(make([]byte, 1))
		}
	default:
		err = errors.New("unknown command")
	}
	return err
}

// spin keeps so many goroutines computing for three seconds.
func spin(goroutines int) {
	var all sync.WaitGroup
	end := time.Now().Add(3 * time.Second)
	for range goroutines {
		all.Go(func() {
			for time.Now().Before(end) {
				continue
			}
		})
	}
	all.Wait()
}

func serveShared(addr string) error {
	id, err := control.SharedID(addr, jobSecret, secure.BetweenHosts)
	if err != nil {
		return err
	}
	service, err := control.Listen(addr, control.ServiceConfig{})
	if err != nil {
		return err
	}
	return service.Serve(id)
}

// spareDescriptors lowers the limit to 100 and uses all but n.
func (s *rankProcessState) spareDescriptors(n int) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 100, Max: 100}); err != nil {
		return err
	}
	// A goroutine that has just begun to accept holds a descriptor for a moment, even with no connection coming.
	for before := -1; before < len(s.files); time.Sleep(20 * time.Millisecond) {
		before = len(s.files)
		for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
			s.files = append(s.files, file)
		}
	}
	for _, file := range s.files[:n] {
		_ = file.Close()
	}
	return nil
}

// A rankProcess is a copy of the test binary that runs such commands.
type rankProcess struct {
	t       *testing.T
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers *bufio.Scanner
	log     strings.Builder
}

func startRankProcess(t *testing.T, env ...string) *rankProcess {
	p := &rankProcess{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0])}
	p.cmd.Env, p.cmd.Stderr = append([]string{rankProcessVariable + "=1", "GORACE=atexit_sleep_ms=0"}, env...), &p.log
	var err error
	p.input, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	output, err := p.cmd.StdoutPipe()
	require.NoError(t, err)
	p.answers = bufio.NewScanner(output)
	require.NoError(t, p.cmd.Start())
	t.Cleanup(func() { _ = p.cmd.Wait() })
	return p
}

func (p *rankProcess) ask(command ...any) *rankProcess {
	fmt.Fprintln(p.input, command...)
	return p
}

func (p *rankProcess) answer() string {
	p.t.Helper()
	require.True(p.t, p.answers.Scan(), "the process has ended")
	return p.answers.Text()
}

func (p *rankProcess) must(command ...any) {
	p.t.Helper()
	require.Equal(p.t, "ok", p.ask(command...).answer())
}

func (p *rankProcess) signal(s syscall.Signal) { require.NoError(p.t, p.cmd.Process.Signal(s)) }

// exit ends the process and returns its log.
func (p *rankProcess) exit() string {
	require.NoError(p.t, p.input.Close())
	require.NoError(p.t, p.cmd.Wait())
	return p.log.String()
}

func allMust(ranks []*rankProcess, command string) {
	for _, p := range ranks {
		p.ask(command)
	}
	for rank, p := range ranks {
		p.t.Helper()
		require.Equal(p.t, "ok", p.answer(), "%s on rank %d", command, rank)
	}
}

// unusedAddress is on a loopback address of its own, where nothing else will take the port meanwhile.
func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(256), 1+rand.N(250)))
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

func startByHand(t *testing.T, addr string, rank, size int, env ...string) *rankProcess {
	return startRankProcess(t, append([]string{
		fmt.Sprint("TUTTI_RANK=", rank), fmt.Sprint("TUTTI_SIZE=", size), "TUTTI_ADDR=" + addr, "TUTTI_SECRET=" + jobSecret,
	}, env...)...)
}

func joinedByHand(t *testing.T, size int, env ...string) []*rankProcess {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	addr, ranks := unusedAddress(t), make([]*rankProcess, size)
	for rank := range ranks {
		ranks[rank] = startByHand(t, addr, rank, size, env...)
	}
	allMust(ranks, "init")
	return ranks
}
