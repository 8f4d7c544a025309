package p2p

import (
	"math"

	"github.com/tutti/tutti/internal/engine/call"
)

// A Key says which receive a message is for. From the top, it holds the receiver's context id and then collectiveBit.
// If that is set, there follow keyedBit, the low bits of the collective's number, its round and the step's tag.
// Otherwise there follow keyedBit, a few bits of the communicator's ID, sideBit and the user's tag. Those bits of the ID, like the
// fingerprint of a collective, keep a stale message from a communicator that has reused the context id.
type Key uint64

const (
	stepBits, roundBits, seqBits = 17, 4, 21

	tagMask       = math.MaxInt32
	sideBit       = tagMask + 1
	keyedBit      = 1 << (seqBits + roundBits + stepBits)
	collectiveBit = keyedBit << 1
	contextShift  = seqBits + roundBits + stepBits + 2

	// MaxContexts is how many context ids there are.
	MaxContexts = 1 << (64 - contextShift)
	// MaxRounds is how many child collectives of one call can be told apart.
	MaxRounds = 1 << roundBits
	// MaxStepTag is the highest tag of a collective's message.
	MaxStepTag = 1<<stepBits - 1
)

// MessageKey returns the key of a point-to-point message, without a context id.
func MessageKey(commID uint64, tag int) Key {
	return Key(commID&(keyedBit-1)&^(sideBit|tagMask) | uint64(tag)&tagMask)
}

// NegotiationKey returns the key of the messages that put keyed collectives in order, without a context id.
func NegotiationKey(commID uint64) Key { return MessageKey(commID, 0).Side() | keyedBit }

// CollectiveKey returns the key of a collective's message, without a context id.
func CollectiveKey(seq uint64, round, step uint32) Key {
	return Key(collectiveBit | seq&call.KeyedSeq/(call.KeyedSeq/keyedBit) | seq%(1<<seqBits)<<(roundBits+stepBits) | uint64(round)<<stepBits | uint64(step))
}

// In adds the receiver's context id.
func (k Key) In(context uint32) Key { return k | Key(context)<<contextShift }

// Side makes the key of a point-to-point message one that no receive of the user's matches, even with wildcards.
func (k Key) Side() Key { return k | sideBit }

// Tag returns the user's tag.
func (k Key) Tag() int { return int(k & tagMask) }

// Keyed reports whether the key of a collective's message is that of a keyed one.
func (k Key) Keyed() bool { return k&keyedBit != 0 }

// Collective returns the collective nearest to near that the key can belong to, and its round.
func (k Key) Collective(near uint64) (seq uint64, round uint32, ok bool) {
	const unused = 64 - seqBits
	ahead := int64((uint64(k)>>(roundBits+stepBits)-near)<<unused) >> unused
	return near + uint64(ahead), uint32(k>>stepBits) % (1 << roundBits), k&collectiveBit != 0
}

func (k Key) context() uint32 { return uint32(k >> contextShift) }

// isUsers reports whether the key is that of a message which the user has sent.
func (k Key) isUsers() bool { return k&(collectiveBit|sideBit) == 0 }
