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

// A plant is a defect put into rank 0, to show that the soak would find it. It reads as the verdict should.
type plant string

const (
	wrongResult      plant = "a wrong result"
	hang             plant = "a hang"
	leakedGoroutine  plant = "leaked goroutines"
	leakedDescriptor plant = "leaked descriptors"
	leakedMapping    plant = "leaked mappings"
	leftFile         plant = "left files"
	leftProcess      plant = "left a process"
	twoSides         plant = "two sides went on" // this one is in every rank
)

// grow does what is planted after Close.
func (p plant) grow() (err error) {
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
	return plan{Ranks: 2, Transport: "shm", Threads: 1, Silence: time.Minute, Fault: f, Victim: 1, Second: nobody, Patience: 40 * time.Second}
}

func TestPlantedDefectsAreFound(t *testing.T) {
	t.Parallel()
	var trying sync.WaitGroup
	for _, planted := range []plant{wrongResult, hang, leakedGoroutine, leakedDescriptor, leakedMapping, leftFile, leftProcess} {
		trying.Go(func() {
			p := smallPlan(pause)
			p.Plant = planted
			if planted == hang {
				p.Patience = 500 * time.Millisecond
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
	p.Transport, p.Away, p.Victim, p.Barrier, p.Shrinks, p.Plant = "tcp", []int{1}, nobody, reject, true, twoSides
	p.Silence = time.Second
	_, _, err := try(t, p)
	assert.ErrorContains(t, err, string(twoSides))
}

func TestBlamingTheWrongRankIsFound(t *testing.T) {
	p := smallPlan(kill)
	p.Ranks = 3
	j, _, err := try(t, p)
	if assert.NoError(t, err) {
		j.processes[0].failures()[0].Peer = 2
		_, err = j.verdict()
		assert.ErrorContains(t, err, "rank 0: misjudged")
	}
}
