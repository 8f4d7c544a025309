package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv("TUTTI_JOIN_ADDR") != "" {
		main()
		return
	}
	m.Run()
}

func TestEveryRequestIsAnsweredOnceWhileWorkersComeAndGo(t *testing.T) {
	address := fmt.Sprintf("127.7.%d.%d:7001", rand.IntN(256), 1+rand.IntN(254)) // nothing else uses its ports
	start := func(joins bool) (worker *exec.Cmd, url string) {
		worker = exec.CommandContext(t.Context(), os.Args[0], "--http", "localhost:0")
		worker.Env = []string{"TUTTI_JOIN_ADDR=" + address, "TUTTI_SECRET=secret", "TUTTI_WAIT=1m", "TUTTI_LOG=off", fmt.Sprint("TUTTI_JOIN=", joins)}
		stderr, err := worker.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, worker.Start())
		t.Cleanup(func() { _ = worker.Wait() })
		line, _ := bufio.NewReader(stderr).ReadString('\n')
		_, url, found := strings.Cut(strings.TrimSpace(line), "answering at ")
		require.True(t, found, line)
		return worker, url
	}
	answered, client := 0, http.Client{Timeout: time.Minute}
	askUntil := func(url string, workers int) {
		for answer := ""; !strings.Contains(answer, fmt.Sprintf("workers = %d,", workers)); {
			response, err := client.Get(url + "/primes?below=10000")
			require.NoError(t, err)
			body, _ := io.ReadAll(response.Body)
			require.NoError(t, response.Body.Close())
			answer, answered = string(body), answered+1
			require.Regexp(t, fmt.Sprintf(`^primes = 1229, workers = \d, answered = %d\n$`, answered), answer)
			require.Less(t, answered, 1000)
		}
	}

	founder, first := start(false)
	askUntil(first, 1)
	leaver, _ := start(true)
	_, third := start(true)
	askUntil(first, 3)
	require.NoError(t, founder.Process.Kill())
	askUntil(third, 2)
	_, fourth := start(true)
	require.NoError(t, leaver.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, leaver.Wait())
	askUntil(fourth, 2)
}
