//go:build linux

package soak

import (
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

// A defect is a bug put into rank 0, to show that the soak would find it. Its text is what the verdict should say.
type defect string

const (
	wrongResult      defect = "a wrong result"
	hang             defect = "a hang"
	leakedGoroutine  defect = "leaked goroutines"
	leakedDescriptor defect = "leaked descriptors"
	leakedMapping    defect = "leaked mappings"
	leftFile         defect = "left files"
	leftProcess      defect = "left a process"
	twoSides         defect = "two sides went on" // this one is in every rank
)

// inject brings about the defects that come after Close.
func (p defect) inject() (err error) {
	switch p {
	case hang:
		time.Sleep(time.Minute)
	case leakedGoroutine:
		go time.Sleep(time.Minute)
	case leakedDescriptor:
		_, err = unix.Dup(0)
	case leakedMapping:
		var fd int
		if fd, err = unix.MemfdCreate("planted", 0); err == nil {
			_, err = unix.Mmap(fd, 0, 1, unix.PROT_READ, unix.MAP_SHARED)
			_ = unix.Close(fd)
		}
	case leftFile:
		err = os.WriteFile("planted", nil, 0o600)
	case leftProcess:
		err = exec.Command("/bin/sleep", "60").Start()
	}
	return err
}

func smallPlan(f fault) plan {
	return plan{Ranks: 2, Transport: "shm", Threads: 1, Silence: time.Minute, Fault: f, Victim: 1, Second: nobody, Timeout: 40 * time.Second}
}

func TestPlantedDefectsAreFound(t *testing.T) {
	t.Parallel()
	var trying sync.WaitGroup
	for _, planted := range []defect{wrongResult, hang, leakedGoroutine, leakedDescriptor, leakedMapping, leftFile, leftProcess} {
		trying.Go(func() {
			p := smallPlan(pause)
			p.Defect = planted
			if planted == hang {
				p.Timeout = 500 * time.Millisecond
			}
			_, _, err := try(t, p)
			assert.ErrorContains(t, err, string(planted))
		})
	}
	trying.Wait()
}

func TestTwoSidesGoingOnAreFound(t *testing.T) {
	if err := noNetworks(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	p := smallPlan(partition)
	p.Transport, p.Remote, p.Victim, p.Blockage, p.Shrinks, p.Defect = "tcp", []int{1}, nobody, reject, true, twoSides
	p.Silence = time.Second
	_, _, err := try(t, p)
	assert.ErrorContains(t, err, string(twoSides))
}

func TestBlamingTheWrongRankIsFound(t *testing.T) {
	t.Parallel()
	p := smallPlan(kill)
	p.Ranks = 3
	j, _, err := try(t, p)
	if assert.NoError(t, err) {
		j.processes[0].failures()[0].Peer = 2
		_, err = j.verdict()
		assert.ErrorContains(t, err, "rank 0: misjudged")
	}
}
