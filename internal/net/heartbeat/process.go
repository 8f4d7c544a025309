package heartbeat

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
)

// A Process identifies a running process across hosts: a digest of its machine and namespaces, and then its process ID.
type Process [hostDigestSize + 4]byte

const hostDigestSize = 12

// ThisProcess returns the caller's Process.
var ThisProcess = sync.OnceValue(func() (p Process) {
	pidNamespace, _ := os.Readlink("/proc/self/ns/pid") // there are none off Linux
	digest := sha256.Sum256(fmt.Appendln(nil, sys.Machine(), sys.Network(), pidNamespace))
	copy(p[:hostDigestSize], digest[:])
	binary.BigEndian.PutUint32(p[hostDigestSize:], uint32(os.Getpid()))
	return p
})

// MarshalText gives base64, which is less than half as long as JSON's array of numbers.
func (p Process) MarshalText() ([]byte, error) {
	return base64.RawStdEncoding.AppendEncode(nil, p[:]), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Process) UnmarshalText(text []byte) error {
	if len(text) != base64.RawStdEncoding.EncodedLen(len(p)) {
		return fmt.Errorf("%q does not identify a process", text)
	}
	_, err := base64.RawStdEncoding.Decode(p[:], text)
	return err
}

// cpuTime returns the CPU time that another process on this host has used, or 0 if that is unknown.
func (p Process) cpuTime() time.Duration {
	if own := ThisProcess(); p == own || [hostDigestSize]byte(p[:]) != [hostDigestSize]byte(own[:]) {
		return 0
	}
	return sys.CPUTime(int(binary.BigEndian.Uint32(p[hostDigestSize:])))
}
