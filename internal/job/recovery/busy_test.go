package recovery

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/test/long"
)

// busyVariable makes the test binary a busy rank, with that secret.
const busyVariable = "RECOVERY_TEST_BUSY"

func busyMain(secret string) {
	runtime.GOMAXPROCS(1)
	e, err := Listen(netaddr.Binding{Host: loopback}, secure.Key{Secret: []byte(secret)}, time.Second, zap.NewNop())
	if err != nil {
		panic(err)
	}
	time.Sleep(10 * time.Millisecond) // the endpoint's goroutines start
	for range 100 {
		go func() {
			for began := time.Now(); time.Since(began) < time.Minute; {
				continue
			}
			os.Exit(0)
		}()
	}
	fmt.Println(e.Addr())
	select {}
}

func TestBusyRankIsNotSilent(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("it needs Linux, and a processor for some seconds")
	}
	t.Parallel()
	key := newKey()
	busy := exec.CommandContext(t.Context(), os.Args[0])
	busy.Env = append(os.Environ(), busyVariable+"="+string(key.Secret))
	out, err := busy.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, busy.Start())
	t.Cleanup(func() { _ = busy.Wait() })
	lines := bufio.NewScanner(out)
	require.True(t, lines.Scan())

	r := newRanks(t, 2, key, time.Second, func(addrs []string) { addrs[1] = lines.Text() })[0]
	time.AfterFunc(long.Pick(1500*time.Millisecond, 3*time.Second), r.Close)
	r.runRecovery(testContext(t), 1)
	require.ErrorIs(t, r.err, errClosed, "it should still have been waiting")
}
