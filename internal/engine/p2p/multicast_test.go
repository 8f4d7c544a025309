package p2p

import (
	"bytes"
	"os"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

func (p pair) multicast(comm uint64, key Key, data ...byte) bool {
	p[0].Include(1, data)
	return p[0].Multicast(comm, key, Stamp{})
}

// sharingPair returns a pair whose second reads the first's arena.
func sharingPair(t *testing.T) pair {
	p := newPair()
	t.Cleanup(func() { p[0].Close(); p[1].Close() })
	require.False(t, p.multicast(0, 0), "the peer has yet to hear of the arena")
	p.settle()
	return p
}

func TestAMulticastComesBeforeLaterMessagesAndTheLinksEnd(t *testing.T) {
	p, key := sharingPair(t), CollectiveKey(0, 0, 0)
	require.True(t, p.multicast(0, key, 1))
	p.send(key, []byte{2}, Options{})
	_, err := p[1].peers[0].conn.read(p[1].peers[0]) // as if both had come just after a look at the arena
	require.NoError(t, err)
	require.True(t, p.multicast(0, key, 3))
	link := p[0].Close()[1]
	linkio.Drop(link)
	p[1].peers[0].end(os.ErrClosed)
	for want := range byte(3) {
		assert.Equal(t, []byte{want + 1}, p.recv(key, 1).Buf)
	}
}

func TestUnexpectedMulticastsStayInTheArenaAndTakeNoCredit(t *testing.T) {
	p, data := sharingPair(t), make([]byte, 200<<10)
	sent := 0
	for ; p.multicast(1, CollectiveKey(uint64(sent), 0, 0), data...); sent++ {
		p.settle()
	}
	assert.Equal(t, 5, sent)
	assert.Equal(t, 5, p[1].Backlog())
	assert.Zero(t, p[1].peers[0].credit.held)
	p[1].CloseContext(1)
	for _, closed := range []uint64{1, 9} {
		for range 20 {
			require.True(t, p.multicast(closed, CollectiveKey(0, 0, 0), data...))
			p.settle()
		}
	}
	assert.Zero(t, p[1].Backlog())
}

func TestTheFastPathTakesOnlyItsOwnMulticast(t *testing.T) {
	p, key, dst := sharingPair(t), CollectiveKey(5, 0, 0), []byte{0}
	require.True(t, p.multicast(1, key, 7))
	assert.False(t, p[1].RecvMulticastNow(0, 0, key, Stamp{}, dst, nil, true))
	assert.False(t, p[1].RecvMulticastNow(0, 1, key+1, Stamp{}, dst, nil, true))
	assert.False(t, p[1].RecvMulticastNow(0, 1, key, Stamp{Fingerprint: 1}, dst, nil, true))
	assert.False(t, p[1].RecvMulticastNow(0, 1, key, Stamp{Ordinal: 1}, dst, nil, true))
	assert.False(t, p[1].RecvMulticastNow(0, 1, key, Stamp{}, nil, nil, true))
	assert.True(t, p[1].RecvMulticastNow(0, 1, key.In(1), Stamp{}, dst, nil, true))
	assert.Equal(t, []byte{7}, dst)
}

func TestAMulticastWakesItsReader(t *testing.T) {
	p, w := sharingPair(t), transport.NewWaiter()
	defer w.Close()
	p[1].Watch(w)
	require.True(t, p.multicast(0, CollectiveKey(0, 0, 0)))
	w.Wait(t.Context())
	p[1].Watch(w) // it is still unread
	w.Wait(t.Context())
	p[0].Gone(1)
	assert.False(t, p.multicast(0, CollectiveKey(1, 0, 0)))
}

// countedRing is a link through memory that counts the bytes that it is given.
type countedRing struct {
	transport.Link
	written int
}

func (*countedRing) Ring() {}

func (l *countedRing) Write(head, body []byte) (int, error) {
	n, err := l.Link.Write(head, body)
	l.written += n
	return n, err
}

func TestALongMessageIsFetchedOnlyInAnExchange(t *testing.T) {
	data := bytes.Repeat([]byte{1, 2, 3}, maxEager)
	if at := uintptr(unsafe.Pointer(&data[0])); !sys.ReadProcess(os.Getpid(), []byte{0}, at, []byte{0}, at) {
		t.Skip("this system lacks process_vm_readv")
	}
	p := newPair()
	defer func() { p[0].Close(); p[1].Close() }()
	links := [2]*countedRing{}
	for rank, e := range p {
		links[rank] = &countedRing{Link: e.peers[1-rank].conn.link}
		e.peers[1-rank].conn.link = links[rank]
		require.True(t, e.createArena())
	}
	p.settle()
	// run sends from the first ranks, lets something happen to the offers, and returns what has arrived.
	run := func(senders int, meanwhile func(sends []*transfer)) (arrived int) {
		var sends, receives []*transfer
		for rank, e := range p[:senders] {
			e.paces = paces{write: 1, read: 1, fetch: 1}
			send, recv := new(transfer), new(transfer)
			send.Request, recv.Request = Request{Owner: send, Buf: data}, Request{Owner: recv, Buf: make([]byte, len(data))}
			e.Send(1-rank, &send.Request)
			require.False(t, p[1-rank].Probe(rank, &recv.Request))
			p[1-rank].Post(rank, &recv.Request)
			sends, receives = append(sends, send), append(receives, recv)
		}
		meanwhile(sends)
		p.settle()
		for i, recv := range receives {
			if assert.Equal(t, sends[i].over, recv.over) && recv.over && bytes.Equal(data, recv.Buf) {
				arrived++
			}
		}
		return arrived
	}
	assert.Equal(t, 2, run(2, func([]*transfer) {}))
	assert.Less(t, links[1].written, 1000, "rank 0 has polled first, while its own offer was open")
	links[0].written = 0
	assert.Equal(t, 1, run(1, func([]*transfer) {}))
	assert.Greater(t, links[0].written, len(data))
	assert.Equal(t, 1, run(2, func(sends []*transfer) { p[1].Abort(&sends[1].Request) }), "an aborted send's buffer is its owner's again")
}

func TestTheQuickerWayIsTakenAndTheOtherIsStillTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p paces
		took := func(way *pace, d time.Duration) { way.record(time.Now().Add(-d), minTimed) }
		fetched := func() (n int) {
			for i := range uint(trialEvery) {
				if p.favourFetch(i) {
					n++
				}
			}
			return n
		}
		took(&p.write, 2*time.Microsecond)
		took(&p.read, 2*time.Microsecond)
		took(&p.fetch, 5*time.Microsecond)
		assert.Equal(t, 1, fetched())
		took(&p.fetch, 2*time.Microsecond)
		assert.Equal(t, trialEvery-1, fetched())
		took(&p.fetch, time.Second)
		assert.Equal(t, trialEvery-1, fetched(), "one slow copy changes nothing")
	})
}
