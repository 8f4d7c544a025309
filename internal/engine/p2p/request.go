package p2p

import (
	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/link/arena"
)

// AnySource stands for the rank of a wildcard receive, and of a request that is not under way.
const AnySource = -1

// A Request is one send or receive. Its owner fills in the exported fields, gives it to [Endpoint.Send] or [Endpoint.Probe],
// and leaves it alone until it is done, withdrawn or aborted. It may then be used again.
type Request struct {
	Owner Owner
	Key   Key
	Stamp
	// Buf is what is sent, or where a message goes. Bytes of a message beyond it are dropped.
	Buf []byte
	Options
	// Offer is the number of the RTS. It is set beforehand only to send the data of a direct offer that a plain receive accepted.
	Offer uint64

	peer    *peer
	posted  *queues // while it waits for a message
	pattern pattern
	answer  frameKind  // to its RTS
	loan    arena.Loan // that came with that
	order   uint64     // among the posted receives
	size    int        // of the received message
	early   int        // bytes that need no CTS
	done    int
	node    list.Node[*Request] // in a posted queue, or in one of the peer's
	byOffer list.Node[*Request]
	offers  *index[*Request] // that holds byOffer
}

// Options are the ways in which a request differs from a plain one.
type Options struct {
	// A send waits, with the user's later sends behind it, until Held returns false. [Endpoint.Flush] must follow that change.
	Held func() bool
	// Gather, if it is not nil, has the data of a send, and Buf is only working memory of that length.
	// The send must be one that [Endpoint.Gathers], and not Exchanged.
	Gather *Gather
	// Synchronous makes a send wait for its receive, however short it is.
	Synchronous bool
	// Exchanged says that both ends are sending. A send may then wait for its receive, if a single copy is quicker.
	Exchanged bool
	// Pipelined says that a send is one of many that a long call has under way.
	Pipelined bool
	// Direct makes a send only an RTS, and stays set if the receive takes the data by other means. A receive that does so
	// sets it in Match.
	Direct bool
	// AnyTag makes a receive ignore the tag in its key.
	AnyTag bool
	// Watch makes a receive show its owner every message that it wants, and take none.
	Watch bool
	// Absorbs sends a receive's data to its owner instead of Buf.
	Absorbs bool
	// Uncached asks for stores that bypass the cache.
	Uncached bool
}

// An Owner hears what becomes of a request. Its methods must not call the endpoint.
type Owner interface {
	// Match is told of a message that the receive wants, and reports whether it takes it. It may first change Buf.
	// If it declines, as a probe does, the message stays and the request is over with no call of Done.
	Match(Envelope) bool
	// Absorb takes the next bytes of a message, which start at an offset.
	Absorb(offset int, data []byte)
	// Done says that Buf is the owner's again.
	Done()
	// Orphaned is called instead of Done by [Endpoint.Abandon].
	Orphaned(rank int)
}

// An Envelope describes a message.
type Envelope struct {
	Source int // the rank in the job
	Key    Key
	Stamp
	Size  int
	Offer uint64 // the number of its RTS, or 0 if it is eager
	early early
	kind  frameKind
	loan  arena.Loan
}

// An early is what a frameEarly says of the RTS that follows it.
type early struct {
	bytes  int32
	answer bool
}

// Direct reports whether the message is a direct offer.
func (v *Envelope) Direct() bool { return v.kind == frameDirectRTS }

// Peer returns the rank in the job that the request is waiting for, or AnySource.
func (r *Request) Peer() int {
	if r.peer == nil {
		return AnySource
	}
	return r.peer.rank
}

// Posted reports whether the request is a receive that has no message yet.
func (r *Request) Posted() bool { return r.posted != nil }

// Queued reports whether the request is a send of the user's that has yet to start.
func (r *Request) Queued() bool { return r.peer != nil && r.node.List() == &r.peer.out.messages }

// Moved returns how many bytes have been sent by rendezvous, or received.
func (r *Request) Moved() int { return r.done }

func (r *Request) absorb(data []byte) {
	if r.Absorbs {
		r.Owner.Absorb(r.done, data)
	} else if r.done < len(r.Buf) {
		copy(r.Buf[r.done:], data)
	}
	r.done += len(data)
}

// await files the request under the number of its offer.
func (r *Request) await(offers *index[*Request]) {
	r.offers = offers
	offers.push(Key(r.Offer), &r.byOffer, r)
}

// dequeue takes the request out of its peer's queues.
func (r *Request) dequeue() {
	r.node.Remove()
	r.unfile()
}

// unfile undoes await.
func (r *Request) unfile() {
	if r.offers != nil {
		r.offers.remove(Key(r.Offer), &r.byOffer)
		r.offers = nil
	}
}

func (r *Request) finish() {
	r.peer.requests--
	r.peer = nil
	r.Owner.Done()
}
