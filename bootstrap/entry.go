package bootstrap

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tutti/tutti/internal/sys"
)

// An entry is a rank's request to join. The body of its message is: silence, process, card.
type entry struct {
	rank, size int
	silence    time.Duration
	process    process
	card       []byte
}

const (
	entryHeadSize = 8 + len(process{})
	minSilence    = 10 * time.Millisecond // keeps signs of life from becoming a busy loop
)

func (e entry) message() message {
	body := append(binary.BigEndian.AppendUint64(nil, uint64(e.silence)), e.process[:]...)
	return message{kind: kindJoin, rank: e.rank, size: e.size, body: append(body, e.card...)}
}

func entryIn(m message) (entry, error) {
	if len(m.body) < entryHeadSize {
		return entry{}, errors.New("the request to join is malformed")
	}
	e := entry{
		rank: m.rank, size: m.size, silence: time.Duration(binary.BigEndian.Uint64(m.body)),
		process: process(m.body[8:]), card: m.body[entryHeadSize:],
	}
	return e, e.check()
}

// check holds the rules that need no knowledge of the job; both ends apply them.
func (e entry) check() error {
	switch {
	case e.size < 1 || e.size > MaxRanks:
		return fmt.Errorf("size %d is out of range; use 1 to %d", e.size, MaxRanks)
	case len(e.card) > maxCard:
		return fmt.Errorf("a card of %d bytes is over the limit of %d", len(e.card), maxCard)
	case e.silence != 0 && e.silence < minSilence:
		return fmt.Errorf("the silence limit is %v; give %v or more, or 0 for none", e.silence, minSilence)
	}
	return checkRank(e.rank, e.size)
}

// A process tells one running process from all others, on any host.
type process [16]byte

func thisProcess() process {
	pidNamespace, _ := os.Readlink("/proc/self/ns/pid") // there are none off Linux
	sum := sha256.Sum256(fmt.Appendln(nil, sys.Machine(), pidNamespace, os.Getpid()))
	return process(sum[:])
}
