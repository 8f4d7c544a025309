package p2p

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

func TestTheBytesInFlightFollowTheBusiestRoundTrip(t *testing.T) {
	f, now := flight{roundTrip: 10 * time.Millisecond}, time.Now()
	for _, perMillisecond := range []int{100_000, 400_000, 1000} {
		for range 100 {
			now = now.Add(time.Millisecond)
			f.wrote(now, perMillisecond)
		}
	}
	assert.InEpsilon(t, headroom*4_000_000, f.wanted(), 0.11)
}

func TestALongMessageGoesUnaskedOnceTheWindowHasGrown(t *testing.T) {
	p := newPair()
	defer func() { p[0].Close(); p[1].Close() }()
	p.separate(time.Hour)
	const long = 2 << 20
	unasked := 0
	for i := range 40 {
		send := new(transfer)
		send.Request = Request{Owner: send, Key: CollectiveKey(0, 0, 0), Buf: make([]byte, []int{minMeasured, long}[min(i, 1)])}
		p[0].Send(1, &send.Request)
		for p[0].Poll() || p[1].ReadAhead() || p[1].Poll() || p[0].ReadAhead() { //nolint:revive // It waits until nothing moves.
		}
		if send.over {
			unasked += len(send.Buf)
		}
	}
	assert.InDelta(t, maxWindow, unasked, 2*long, "the rest wait for their receives")
}

func TestAUsersLongMessageGoesEarlyButItsSendWaitsForTheReceive(t *testing.T) {
	p, data := newPair(), bytes.Repeat([]byte{7}, 24<<10)
	defer func() { p[0].Close(); p[1].Close() }()
	p.separate(time.Hour)
	for _, postedFirst := range []bool{false, true} {
		var recv *transfer
		if postedFirst {
			recv = p.recv(0, len(data))
		}
		send := p.send(0, data, Options{})
		if !postedFirst {
			for p[0].Poll() || p[1].ReadAhead() { //nolint:revive // It waits until nothing moves.
			}
			assert.False(t, send.over)
			recv = p.recv(0, len(data))
			assert.True(t, recv.over, "the data was there")
		}
		p.settle()
		assert.True(t, send.over && recv.over && bytes.Equal(data, recv.Buf))
	}
}

// distant returns a pair whose window has grown for a line of 100 ms.
func distant(t *testing.T) pair {
	p := newPair()
	t.Cleanup(func() { p[0].Close(); p[1].Close() })
	p.separate(100 * time.Millisecond)
	p.send(9, make([]byte, minMeasured), Options{})
	p.recv(9, minMeasured)
	p.settle()
	return p
}

func TestTheStartOfAVeryLongMessageGoesEarly(t *testing.T) {
	p, data := distant(t), bytes.Repeat([]byte("tutti"), 8<<20)
	send := p.send(0, data, Options{})
	p.settle()
	assert.Equal(t, send.early, send.Moved())
	assert.InDelta(t, 2*assumedRate/10, send.early, offsetUnit, "twice what the line is thought to hold")
	short := p.send(1, make([]byte, p[0].eagerLimit), Options{})
	p.settle()
	assert.True(t, short.over && !send.over, "credit is left for a short message")
	recv := p.recv(0, len(data))
	p.settle()
	assert.True(t, send.over && recv.over && bytes.Equal(data, recv.Buf))
}

func TestAShortMessageWaitsForAFewFramesOfALongOne(t *testing.T) {
	for _, key := range []Key{0, CollectiveKey(0, 0, 0)} {
		for _, after := range []int{1 << 20, 16 << 20} { // among the early bytes, and after them
			p, data := distant(t), make([]byte, 20<<20)
			long, short := p.recv(key, len(data)), p.recv(1, 1)
			p.send(key, data, Options{})
			for long.Moved() < after {
				_, _ = p[0].Poll(), p[1].Poll()
			}
			before := long.Moved()
			for p.send(1, []byte{1}, Options{}); !short.over; {
				_, _ = p[0].Poll(), p[1].Poll()
			}
			assert.LessOrEqual(t, long.Moved()-before, 2*maxRemotePayload)
		}
	}
}

func TestAllPeersTogetherGetABoundedWindow(t *testing.T) {
	e, total := New(Config{Size: 100, Near: func(int) bool { return false }}, nil, nil), 0
	for rank := 1; rank < e.Size; rank++ {
		e.peer(rank).grant(1 << 40)
		total += e.peer(rank).credit.granted - windowFor(e.Size)
	}
	assert.InDelta(t, maxGranted-1<<20, total, 1<<20)
}

func TestASendIsNotOverWhileItsLinkHoldsSomeOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, data := newPair(), make([]byte, 16<<10) // half of the ring
		defer func() { p[0].Close(); p[1].Close() }()
		link := linkio.NewBacklog(p[0].peers[1].conn.link)
		defer linkio.Drop(link)
		p[0].peers[1].conn.link, p[0].peers[1].conn.holder = link, link
		p.send(0, data, Options{})
		first, second := p.send(0, data, Options{}), p.send(0, data, Options{})
		p[0].Poll()
		assert.True(t, first.over && !second.over && link.Unsent())

		w := transport.NewWaiter()
		defer w.Close()
		p[0].Watch(w)
		p[1].ReadAhead()
		w.Wait(t.Context())
		p[0].Poll()
		assert.True(t, second.over)
	})
}
