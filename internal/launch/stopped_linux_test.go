package launch

import (
	"io"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAStopThatCrossesTheResumeKillsNoRank(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := &remoteHost{conn: &agentConn{shortenSilence: func() {}}}
		s := &supervisor{
			keepGoing: true, running: map[int]site{1: h}, succeeded: map[int]bool{0: true}, terminated: map[int]bool{},
			stopped: stoppedRanks{ranks: map[int]time.Duration{}}, output: &output{stderr: &lineWriter{w: io.Discard}},
			local: &localRanks{groups: &processGroups{}}, hosts: &hosts{events: make(chan hostEvent)},
		}
		signals := make(chan os.Signal)
		go s.watch(t.Context(), signals)
		killedByStop := func(resumes int) bool {
			const stop = syscall.WaitStatus(syscall.SIGSTOP<<8 | 0x7f)
			s.hosts.notify(hostEvent{host: h, message: message{Changes: []change{{1, stop}}, Resumes: resumes}})
			synctest.Wait()
			return s.terminated[1]
		}
		signals <- syscall.SIGTSTP
		signals <- syscall.SIGCONT
		assert.False(t, killedByStop(0))
		assert.True(t, killedByStop(1), "a later stop counts")
	})
}
