package call

import (
	"fmt"
	"hash/fnv"
	"io"
)

// MaxKey is the length of the longest key, in bytes.
const MaxKey = 1 << 10

// A communicator numbers its keyed collectives apart from the others, in the order in which all ranks have given their keys.
// These bits of a collective's number say which kind it is.
const (
	// KeyedSeq is set for all keyed collectives.
	KeyedSeq = 1 << 62
	// PendingSeq is set as well until all ranks have given the key. The rest is then a hash, which serves only for diagnosis.
	PendingSeq = 1 << 61
)

// Keyed reports whether the call is a collective that is matched by a key.
func (c *Call) Keyed() bool { return c.Extra != nil && c.Extra.Keyed }

// Ordered reports whether the call is a collective that is matched by order.
func (c *Call) Ordered() bool { return c.Collective != 0 && !c.Keyed() }

// Title returns the call's name, with its key if it has one.
func (c *Call) Title() string {
	if c.Keyed() {
		return fmt.Sprintf("%s with key %q", c.Name(), c.Extra.Key)
	}
	return c.Name()
}

// PendingSeqOf returns what stands for the number of a collective that is waiting for a key.
func PendingSeqOf(key string) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, key)
	return KeyedSeq | PendingSeq | hash.Sum64()%PendingSeq
}

// Nth names a collective by its number.
func Nth(seq uint64) string {
	if seq&KeyedSeq != 0 {
		return fmt.Sprint("keyed collective ", seq-KeyedSeq+1)
	}
	return fmt.Sprint("collective ", seq+1)
}
