package p2p

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/base/pool"
	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

type testHost struct{ broken error }

func (*testHost) Connect(int)                {}
func (h *testHost) Broken(_ int, err error)  { h.broken = err }
func (*testHost) Closed(int, uint32, uint64) {}
func (*testHost) Resume()                    {}
func (*testHost) Spin(Source, int) bool      { return false }
func (*testHost) NoArena(_ int, err error)   { panic(err) }

// Context takes a communicator's ID for its context id.
func (*testHost) Context(comm uint64) (uint32, bool) { return uint32(comm), comm < 9 }

// A transfer is a request and its owner.
type transfer struct {
	Request
	over, orphaned bool
}

func (*transfer) Match(Envelope) bool { return true }
func (*transfer) Absorb(int, []byte)  {}
func (x *transfer) Done()             { x.over = true }
func (x *transfer) Orphaned(int)      { x.orphaned = true }

// A pair is two linked endpoints with contexts 0 and 1, of which the first sends.
type pair [2]*Endpoint

func newPair() (p pair) {
	const ranks = 128 // for a small window
	links := [2]transport.Link{}
	links[0], links[1] = heaplink.Pair(ranks)
	for rank := range p {
		p[rank] = New(Config{Rank: rank, Size: ranks, OneProcess: true, Near: func(int) bool { return true }}, new(testHost), new(pool.Buffers))
		p[rank].OpenContext(0)
		p[rank].OpenContext(1)
		p[rank].Attach(1-rank, links[rank])
	}
	return p
}

func (p pair) send(key Key, data []byte, options Options) *transfer {
	x := new(transfer)
	x.Request = Request{Owner: x, Key: key, Buf: data, Options: options}
	p[0].Send(1, &x.Request)
	return x
}

func (p pair) recv(key Key, size int) *transfer {
	x := new(transfer)
	x.Request = Request{Owner: x, Key: key, Buf: make([]byte, size)}
	if !p[1].Probe(0, &x.Request) {
		p[1].Post(0, &x.Request)
	}
	return x
}

// separate makes the pair treat its link as one between hosts.
func (p pair) separate(roundTrip time.Duration) {
	for rank, e := range p {
		peer := e.peers[1-rank]
		peer.flight.roundTrip, peer.conn.near, peer.conn.paces = roundTrip, false, nil
	}
}

// settle runs both until nothing moves.
func (p pair) settle() {
	for moved := true; moved; {
		moved = p[0].Poll() || p[1].Poll() || p[0].ReadAhead() || p[1].ReadAhead()
	}
}

func TestOnlyShortMessagesAreEager(t *testing.T) {
	p := newPair()
	limit := p[0].eagerLimit
	eager, long, synchronous := p.send(1, make([]byte, limit), Options{}), p.send(2, make([]byte, limit+1), Options{}), p.send(3, nil, Options{Synchronous: true})
	p.settle()
	assert.Equal(t, []bool{true, false, false}, []bool{eager.over, long.over, synchronous.over})
	p.recv(2, limit+1)
	p.recv(3, 0)
	p.settle()
	assert.True(t, long.over && synchronous.over)
}

func TestAStarvedSendIsPushedWhenCreditReturns(t *testing.T) {
	p := newPair()
	var last *transfer
	for tag := range 4 {
		last = p.send(Key(tag), make([]byte, p[0].eagerLimit), Options{})
	}
	p.settle()
	require.False(t, last.over)
	p.recv(0, p[0].eagerLimit)
	p.settle()
	assert.True(t, last.over, "though no receive has asked for it")
}

func TestAHeldSendKeepsItsPlace(t *testing.T) {
	p, held := newPair(), true
	first, second := p.send(0, []byte{0}, Options{Held: func() bool { return held }}), p.send(0, []byte{2}, Options{})
	r := p.recv(0, 1)
	p.settle()
	require.False(t, r.over)
	require.True(t, p[0].Withdraw(&second.Request))
	p[0].Flush(2) // a held send may have failed before its peer was ever used
	first.Buf[0], held = 1, false
	p[0].Flush(1)
	p.settle()
	assert.Equal(t, []byte{1}, r.Buf)
	assert.Zero(t, p[1].Backlog())
}

func TestABrokenLinkIsReportedAndItsRequestsAbandoned(t *testing.T) {
	p := newPair()
	r := p.recv(0, 0)
	linkio.Drop(p[0].Close()[1])
	p.settle()
	require.EqualError(t, p[1].host.(*testHost).broken, "its link has closed")
	p[1].Abandon(0)
	assert.True(t, r.orphaned)
	assert.False(t, p[1].Needs(0))
}

// Context 1 ends in the midst of random traffic. That of context 0 must arrive whole, and no credit may be lost.
func TestAContextEndsAloneAtAnyMoment(t *testing.T) {
	for seed := range uint64(60) {
		p, random := newPair(), rand.New(rand.NewPCG(seed, 0))
		if seed%2 == 0 {
			p.separate(time.Duration(seed) * time.Millisecond)
		}
		if seed%4 == 0 {
			p.addBulk()
		}
		var sends, receives [2][]*transfer
		step := func() {
			for range random.IntN(4) {
				e := p[random.IntN(2)]
				_ = e.Poll() || random.IntN(2) == 0 && e.ReadAhead()
			}
		}
		for i := range 60 {
			context, size := random.Uint32N(2), random.IntN([]int{9, p[0].eagerLimit, p[0].eagerLimit, 3 * maxPayload / 2}[i%4*min(i%5, 1)])
			sends[context] = append(sends[context], p.send([]Key{0, 1, CollectiveKey(0, 0, 0)}[i%3].In(context), bytes.Repeat([]byte{byte(i)}, size), Options{}))
			if next := len(receives[context]); random.IntN(2) == 0 {
				receives[context] = append(receives[context], p.recv(sends[context][next].Key, len(sends[context][next].Buf)))
			}
			step()
		}
		for side, all := range [][]*transfer{sends[1], receives[1]} {
			for _, x := range all {
				p[side].Abort(&x.Request)
			}
			p[side].CloseContext(1)
			step()
		}
		for _, x := range sends[0][len(receives[0]):] {
			receives[0] = append(receives[0], p.recv(x.Key, len(x.Buf)))
		}
		p.settle()
		for i, r := range receives[0] {
			require.True(t, r.over && sends[0][i].over && bytes.Equal(sends[0][i].Buf, r.Buf), "seed %d, message %d", seed, i)
		}
		sender, receiver := p[0].peers[1].credit, p[1].peers[0].credit
		assert.Equal(t, sender.window, sender.available+receiver.owed)
		assert.Zero(t, receiver.starved+p[1].Backlog()+len(p[1].peers[0].in.unasked))
		assert.True(t, p[0].Idle() && p[1].Idle() && !p[0].Needs(1) && !p[1].Needs(0))
	}
}

func TestTheFastPathTakesOnlyTheExactMessage(t *testing.T) {
	p, buf, stamp := newPair(), make([]byte, 2), Stamp{Fingerprint: 5}
	require.Equal(t, Finished, p[0].SendNow(1, 7, stamp, []byte("hi")))
	assert.Equal(t, NotBegun, p[1].RecvNow(t.Context(), 0, 8, stamp, buf, nil, false))
	assert.Equal(t, NotBegun, p[1].RecvNow(t.Context(), 0, 7, Stamp{}, buf, nil, false))
	assert.Equal(t, NotBegun, p[1].RecvNow(t.Context(), 0, 7, stamp, buf[:1], nil, false))
	p[1].ReadAhead()
	require.Equal(t, Finished, p[0].SendNow(1, 7, stamp, []byte("ho")))
	assert.Equal(t, NotBegun, p[1].RecvNow(t.Context(), 0, 7, stamp, buf, nil, false), "it would overtake the unexpected one")
	assert.Equal(t, "hi", string(p.recv(7, 2).Buf))
	assert.Equal(t, Finished, p[1].RecvNow(t.Context(), 0, 7, stamp, buf, nil, false))
	assert.Equal(t, "ho", string(buf))
}
