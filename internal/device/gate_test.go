package device

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASynchronizingCallGoesBetweenTwoCollectives(t *testing.T) {
	var (
		g     gate
		freed atomic.Bool
	)
	g.enterNCCL()
	go func() {
		defer g.synchronize()()
		freed.Store(true)
	}()
	g.enterNCCL() // another rank of this process, for which the first is waiting
	g.leaveNCCL()
	runtime.Gosched()
	assert.False(t, freed.Load())
	for !freed.Load() {
		g.leaveNCCL()
		g.enterNCCL()
		runtime.Gosched()
	}
	g.leaveNCCL()
}
