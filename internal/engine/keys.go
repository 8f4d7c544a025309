package engine

import (
	"fmt"
	"strings"

	"github.com/tutti/tutti/internal/base/pool"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/p2p"
)

const (
	// keyRadix is the degree of the tree on which keys are negotiated.
	keyRadix     = 8
	maxSpareKeys = 1 << 10
)

// A negotiator puts a communicator's keyed collectives into one order, on a tree with rank 0 at its root.
//
// A rank sends a key to its parent once it and all its children have given it. The root then sends it back down.
// So all ranks hear the keys in the same order, and number the collectives alike. From there on, each runs like any other.
//
// Keys travel whole, so two are never taken for each other. A rank has one call with a key at a time, so the uses of a key
// need no counter, and all that is kept here stands for a call in progress on some rank.
type negotiator struct {
	comm      *Comm
	keys      map[string]*keyState
	spare     pool.Of[keyState]
	neighbors []neighbor // the children, and then the parent if there is one
	children  int
	next      uint64 // the number of the next collective
	owner     task   // of the neighbors' steps, which need one in the ready queue
}

// A keyState is what a rank knows of one key.
type keyState struct {
	task    *task   // this rank's call, until that is over
	checked checked // how to run it, while it is pending
	arrived uint    // a bit for each child that has sent the key for its next use
	text    []byte
	sends   []step // to each neighbor
	sending int
	ended   bool // the call is over but for those
}

// A neighbor receives keys from one rank. It does so only while a call needs one, so that the rank may close at any other time.
type neighbor struct {
	step
	negotiator *negotiator
	index      int
	rank       int
	wanted     int  // by so many calls
	busy       bool // its step is ready, or its receive under way
	received   bool
	text       [call.MaxKey]byte
}

func newNegotiator(c *Comm) *negotiator {
	n := &negotiator{comm: c, keys: map[string]*keyState{}, next: call.KeyedSeq, owner: task{comm: c}}
	for rank := c.Rank*keyRadix + 1; rank < c.Size && n.children < keyRadix; rank++ {
		n.neighbors, n.children = append(n.neighbors, neighbor{rank: rank}), n.children+1
	}
	if c.Rank > 0 {
		n.neighbors = append(n.neighbors, neighbor{rank: (c.Rank - 1) / keyRadix})
	}
	for i := range n.neighbors {
		b := &n.neighbors[i]
		b.negotiator, b.index, b.Owner, b.task, b.role = n, i, b, &n.owner, receivesKey
	}
	return n
}

// giveKey holds a task back until all ranks have given its key.
func (c *Comm) giveKey(t *task, ch *checked) {
	if c.keys == nil {
		c.keys = newNegotiator(c)
	}
	n, key := c.keys, t.call.Extra.Key
	t.seq = call.KeyedSeq | call.PendingSeq
	t.setSteps(0)
	k := n.stateOf(key)
	if k.task != nil {
		c.failAll(call.Mismatch.Blame(c.Rank,
			"rank %d gave the key %q to two calls at once, so they might pair up differently on other ranks; "+
				"give each call a key of its own, or wait for one before starting the next", c.Rank, key))
		return
	}
	t.key, k.task, k.checked, k.text = k, t, *ch, append(k.text[:0], key...)
	for i := range n.children {
		if k.arrived>>i&1 == 0 {
			n.neighbors[i].want()
		}
	}
	n.passUp(k)
}

func (n *negotiator) stateOf(key string) *keyState {
	k := n.keys[key]
	if k == nil {
		k = n.spare.Get()
		if k.sends == nil {
			k.sends = make([]step, len(n.neighbors))
		}
		n.keys[key] = k
	}
	return k
}

// passUp sends on a key that this rank has given, if all below it have too.
func (n *negotiator) passUp(k *keyState) {
	switch {
	case k.arrived != 1<<n.children-1:
	case n.comm.Rank == 0:
		n.passDown(k)
	default:
		n.send(k, n.children)
		n.neighbors[n.children].want()
	}
}

// passDown numbers and starts a collective whose key all ranks have given.
func (n *negotiator) passDown(k *keyState) {
	for i := range n.children {
		n.send(k, i)
	}
	t, ch := k.task, k.checked
	t.seq, n.next, k.arrived, k.checked = n.next, n.next+1, 0, checked{}
	t.launch(&ch, headStart{})
}

func (n *negotiator) send(k *keyState, to int) {
	c, s, rank := n.comm, &k.sends[to], n.neighbors[to].rank
	s.prepare(k.task, nil)
	s.role, s.Buf, s.Key = sendsKey, k.text, p2p.NegotiationKey(c.ID).In(c.contexts[rank])
	k.sending++
	s.send(rank)
}

// onKeySent ends a task that has only been waiting for that.
func (t *task) onKeySent() {
	if t.key.sending--; t.key.sending == 0 && t.key.ended {
		t.end()
	}
}

// release frees the key of a task that is over, and reports whether it could. Until the key has been sent, the program
// must not go on to close the communicator.
func (n *negotiator) release(t *task) bool {
	k := t.key
	if k.ended = k.sending > 0; k.ended {
		return false
	}
	t.key, k.task = nil, nil
	if k.arrived == 0 {
		delete(n.keys, t.call.Extra.Key)
		n.spare.Put(k, maxSpareKeys)
	}
	return true
}

// hear acts on a key from a neighbor.
func (n *negotiator) hear(b *neighbor, text []byte) {
	k := n.keys[string(text)]
	pending := k != nil && k.task != nil && k.task.isPending()
	if pending {
		b.wanted--
	}
	switch {
	case b.index < n.children:
		if k == nil {
			k = n.stateOf(string(text))
		}
		if k.arrived |= 1 << b.index; pending {
			n.passUp(k)
		}
	case pending:
		n.passDown(k)
	default:
		n.comm.failAll(call.Mismatch.Blame(b.rank, "rank %d began a collective with a key that rank %d has not given", b.rank, n.comm.Rank))
	}
}

// awaited returns a neighbor that a pending task is waiting for.
func (n *negotiator) awaited(k *keyState) int {
	i := 0
	for i < n.children && k.arrived>>i&1 != 0 {
		i++
	}
	return n.neighbors[i].rank
}

// onClosed acts on a member's closing of the communicator. n may be nil.
func (n *negotiator) onClosed(rank int) {
	for i := 0; n != nil && i < len(n.neighbors); i++ {
		if b := &n.neighbors[i]; b.rank == rank && b.Posted() {
			b.Orphaned(0)
		}
	}
}

// abort ends the receives of a communicator that has stopped. n may be nil.
func (n *negotiator) abort() {
	for i := 0; n != nil && i < len(n.neighbors); i++ {
		n.comm.engine.endpoint.Abort(&n.neighbors[i].Request)
	}
}

func (b *neighbor) want() {
	if b.wanted++; !b.busy {
		b.busy = true
		b.task.comm.engine.executor.push(&b.step)
	}
}

// takeTurn acts on the key that has come, and receives the next if one is wanted.
func (b *neighbor) takeTurn() {
	c := b.task.comm
	if b.received {
		b.received = false
		b.negotiator.hear(b, b.Buf)
	}
	if b.busy = b.wanted > 0; !b.busy {
		return
	}
	b.Key = p2p.NegotiationKey(c.ID).In(c.context)
	b.receive(c.JobRank(b.rank))
	if c.absences.closed[b.rank] {
		b.negotiator.onClosed(b.rank)
	}
}

// Match implements [p2p.Owner].
func (b *neighbor) Match(v p2p.Envelope) bool {
	b.Buf = nil
	if v.Size > len(b.text) {
		b.task.comm.failAll(call.Mismatch.Blame(b.rank, "rank %d sent a key of %d bytes", b.rank, v.Size))
	} else {
		b.Buf = b.text[:v.Size]
	}
	return true
}

// Done implements [p2p.Owner].
func (b *neighbor) Done() {
	b.received = true
	b.task.comm.engine.executor.push(&b.step)
}

// Orphaned implements [p2p.Owner].
func (b *neighbor) Orphaned(int) {
	n := b.negotiator
	for t := range n.comm.tasks {
		if k := t.key; k != nil && t.isPending() && (b.index == n.children || k.arrived>>b.index&1 == 0) {
			t.failNeeding(b.rank)
			return
		}
	}
}

// isPending reports whether the task is a collective whose key some rank has yet to give.
func (t *task) isPending() bool { return t.isCollective() && t.seq&call.PendingSeq != 0 }

// pendingKeys lists the oldest keys that the communicator's calls are waiting for, or returns "".
func (c *Comm) pendingKeys() string {
	const few = 4
	var keys []string
	count := 0
	for t := range c.tasks {
		if t.isPending() {
			if count++; count <= few {
				keys = append(keys, fmt.Sprintf("%q", t.call.Extra.Key))
			}
		}
	}
	switch {
	case count == 0:
		return ""
	case count == 1:
		return "waiting with key " + keys[0]
	case count > few:
		keys = append(keys, "...")
	}
	return fmt.Sprintf("waiting with %d keys: %s", count, strings.Join(keys, ", "))
}
