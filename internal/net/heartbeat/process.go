package heartbeat

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

// A Process tells one running process from all others, on any host. It is a digest of where it runs, and then its ID there.
type Process [placeSize + 4]byte

const placeSize = 12

// ThisProcess returns the caller's Process.
func ThisProcess() Process { return thisProcess() }

var thisProcess = sync.OnceValue(func() (p Process) {
	pidNamespace, _ := os.Readlink("/proc/self/ns/pid") // there are none off Linux
	place := sha256.Sum256(fmt.Appendln(nil, sys.Machine(), sys.Network(), pidNamespace))
	copy(p[:placeSize], place[:])
	binary.BigEndian.PutUint32(p[placeSize:], uint32(os.Getpid()))
	return p
})

// cpuTime returns how much another process of this host has computed, or 0 if that cannot be told.
func (p Process) cpuTime() time.Duration {
	if own := ThisProcess(); p == own || [placeSize]byte(p[:]) != [placeSize]byte(own[:]) {
		return 0
	}
	return sys.CPUTime(int(binary.BigEndian.Uint32(p[placeSize:])))
}
