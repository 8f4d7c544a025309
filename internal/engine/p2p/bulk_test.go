package p2p

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// A gate is a link whose input can be held back.
type gate struct {
	transport.Link
	shut bool
}

func (g *gate) Peek(want int) ([]byte, error) {
	if g.shut {
		return nil, nil
	}
	return g.Link.Peek(want)
}

func (g *gate) Read(p []byte) (int, error) {
	if g.shut {
		return 0, nil
	}
	return g.Link.Read(p)
}

// addBulk gives the pair a roomy bulk link, and returns the receiver's gates.
func (p pair) addBulk() (first, second *gate) {
	near, far := heaplink.Pair(2)
	first, second = &gate{Link: p[1].peers[0].conn.link}, &gate{Link: far}
	p[1].peers[0].conn.link = first
	for rank, link := range []transport.Link{near, second} {
		peer := p[rank].peers[1-rank]
		peer.bulk.link, peer.bulk.remote = link, &linkio.Remote{Link: peer.conn.link, Bulk: link, OpenBulk: func() bool { return true }}
	}
	return first, second
}

// onBulk returns a distant pair whose sender has switched to its bulk link.
func onBulk(t *testing.T) (p pair, first, second *gate) {
	p = distant(t)
	first, second = p.addBulk()
	p.send(9, make([]byte, 1<<20), Options{})
	p.recv(9, 1<<20)
	p.settle()
	require.True(t, p[1].peers[0].bulk.reads)
	return p, first, second
}

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestAShortMessageArrivesWhileALongOneIsStuck(t *testing.T) {
	p, _, second := onBulk(t)
	second.shut = true
	data := noise(20 << 20)
	long, short := p.recv(0, len(data)), p.recv(0, len(data))
	p.send(0, data, Options{})
	p.send(0, []byte{1}, Options{})
	p.settle()
	assert.True(t, short.over && short.Moved() == 1 && long.Moved() == 0, "and they are matched in order")
	second.shut = false
	p.settle()
	assert.True(t, long.over && bytes.Equal(data, long.Buf))
}

func TestDataWaitsForItsOfferOrOutlivesTheFirstLink(t *testing.T) {
	for _, firstIsLate := range []bool{true, false} {
		p, first, second := onBulk(t)
		first.shut, second.shut = firstIsLate, !firstIsLate
		data, key := noise(300_000), CollectiveKey(0, 0, 0)
		send := p.send(key, data, Options{})
		require.True(t, send.over)
		linkio.Drop(p[0].Close()[1])
		p[1].Poll()
		p[1].ReadAhead()
		first.shut, second.shut = false, false
		recv, never := p.recv(key, len(data)), p.recv(1, 0)
		p.settle()
		assert.True(t, recv.over && bytes.Equal(data, recv.Buf) && !never.over)
		assert.EqualError(t, p[1].host.(*testHost).broken, "its link has closed")
	}
}

// A broken link is one that both ends have lost.
type broken struct{ transport.Link }

func (broken) Peek(int) ([]byte, error)          { return nil, assert.AnError }
func (broken) Read([]byte) (int, error)          { return 0, assert.AnError }
func (broken) Write([]byte, []byte) (int, error) { return 0, assert.AnError }

func TestBothEndsLearnThatEitherLinkHasBroken(t *testing.T) {
	for cut := range 1 << 4 {
		if cut&0b11 != 0 == (cut&0b1100 != 0) {
			continue // one link breaks, at one end or both
		}
		p, _, _ := onBulk(t)
		p.separate(time.Millisecond)
		send, recv := p.send(0, make([]byte, 8<<20), Options{}), p.recv(0, 8<<20)
		p[1].Poll()
		sender, receiver := p[0].peers[1], p[1].peers[0]
		for i, c := range []*conn{&sender.conn, &receiver.conn, &sender.bulk.conn, &receiver.bulk.conn} {
			if cut>>i&1 != 0 {
				c.link = broken{c.link}
			}
		}
		p.settle()
		assert.True(t, send.over == recv.over && (!recv.over || recv.Moved() == len(send.Buf)), "%04b", cut)
		p[0].Post(1, &Request{Owner: new(transfer), Key: 1}) // a rank that needs nothing does not look
		p.recv(1, 0)
		p.settle()
		assert.True(t, p[0].host.(*testHost).broken != nil && p[1].host.(*testHost).broken != nil, "%04b", cut)
	}
}

func TestAReceiveOfEarlyDataIsNotOverUntilItsAnswerIsWritten(t *testing.T) {
	p := distant(t)
	send := p.send(0, noise(300_000), Options{})
	p.settle()
	for range 3 { // they fill the link back
		back := new(transfer)
		back.Request = Request{Owner: back, Key: 5, Buf: make([]byte, p[1].eagerLimit)}
		p[1].Send(0, &back.Request)
	}
	recv := p.recv(0, 300_000)
	assert.False(t, recv.over, "or its rank could close, and the send would fail")
	p.settle()
	assert.True(t, recv.over && send.over)
}

func TestAFinishedSendArrivesWhateverElseTheSendersEndCutsShort(t *testing.T) {
	for name, cutShort := range map[string]func(pair){
		"a frame on the first link": func(p pair) {
			for range 3 {
				p.send(5, make([]byte, p[0].eagerLimit), Options{})
			}
		},
		"a write to the bulk link": func(p pair) {
			receiver := p[1].peers[0]
			receiver.bulk.writes, receiver.bulk.link = true, unwritable{receiver.bulk.link}
			receiver.flight.most, receiver.credit.available = 1<<20, 1<<20
			back := new(transfer)
			back.Request = Request{Owner: back, Key: 5, Buf: make([]byte, 1<<20)}
			p[1].Send(0, &back.Request)
			p[1].Poll()
			p[1].Poll()
		},
	} {
		p, _, second := onBulk(t)
		data, key := noise(300_000), CollectiveKey(0, 0, 0)
		second.shut = true
		recv := p.recv(key, len(data))
		require.True(t, p.send(key, data, Options{}).over)
		cutShort(p)
		linkio.Drop(p[0].Close()[1])
		p.settle()
		second.shut = false
		p.settle()
		assert.True(t, recv.over && bytes.Equal(data, recv.Buf), name)
		assert.Less(t, p[1].Backlog(), 2, "%s: a part of a message is none", name)
	}
}

type unwritable struct{ transport.Link }

func (unwritable) Write([]byte, []byte) (int, error) { return 0, assert.AnError }
