package comm_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/test/long"
	"github.com/tutti/tutti/transport"
)

// A matchingModel plays random calls on all ranks of a job, and works out serially what each must give.
//
// Only the order in which different senders reach a rank is open. The model settles it with a message on a
// communicator of its own, and otherwise waits for nothing, so that calls race with the messages on their way.
type matchingModel struct {
	*testing.T
	ctx      context.Context
	random   *rand.Rand
	world    []*comm.Comm
	inFlight map[int]int // by receiver, the one sender whose messages may not have arrived
	members  []*modelMember
	pools    [][]byte // what each rank sends from
	checks   []func()
}

// A modelMember is one rank of one communicator.
type modelMember struct {
	*comm.Comm
	inWorld    int
	peers      []*modelMember
	unexpected []*modelMessage
	posted     []*modelReceive
}

type modelMessage struct {
	from, tag int
	data      []byte
	held      *comm.Request // a synchronous send
}

type modelReceive struct {
	from, tag int
	probe     bool
	cancel    func()
	gets      *modelMessage
}

func (r *modelReceive) wants(m *modelMessage) bool {
	return (r.from == comm.AnyRank || r.from == m.from) && (r.tag == comm.AnyTag || r.tag == m.tag)
}

func (m *modelMessage) status() comm.Status {
	if m == nil {
		return noMessageStatus
	}
	return comm.Status{Rank: m.from, Tag: m.tag, Count: len(m.data), Bytes: len(m.data)}
}

const modelLongest = 600 << 10

func (m *matchingModel) length() int {
	if m.random.IntN(4) == 0 {
		return m.random.IntN(modelLongest)
	}
	return m.random.IntN(1 << m.random.IntN(17))
}

func (m *matchingModel) settle(to int) {
	if from, ok := m.inFlight[to]; ok {
		sending := m.world[from].Start(m.ctx, comm.Send([]byte{}, to, 0))
		require.NoError(m, errors.Join(m.world[to].Do(m.ctx, comm.Recv([]byte{}, from, 0)), sending.Wait()))
		delete(m.inFlight, to)
	}
}

func (m *matchingModel) send(from, to *modelMember) {
	if m.inFlight[to.inWorld] != from.inWorld {
		m.settle(to.inWorld)
	}
	m.inFlight[to.inWorld] = from.inWorld
	message := &modelMessage{from: from.Rank(), tag: m.random.IntN(3), data: m.pools[from.inWorld][m.random.IntN(4096):][:m.length()]}
	mode := comm.SendMode(m.random.IntN(4))
	sending := from.Start(m.ctx, comm.Send(message.data, to.Rank(), message.tag).Mode(mode))
	if mode == comm.Synchronous {
		message.held = sending
	}
	m.checks = append(m.checks, func() { require.NoError(m, sending.Wait()) })
	taken := false
	to.posted = slices.DeleteFunc(to.posted, func(r *modelReceive) bool {
		if !taken && r.wants(message) {
			r.gets, taken = message, !r.probe
		}
		return r.gets != nil
	})
	if !taken {
		to.unexpected = append(to.unexpected, message)
	}
}

func (m *matchingModel) receive(at *modelMember, r *modelReceive) {
	var status comm.Status
	var inbox comm.Inbox[byte]
	var buf []byte
	call := inbox.Recv(r.from, r.tag)
	if r.probe {
		call = comm.Probe[byte](nil, r.from, r.tag)
	} else if m.random.IntN(2) == 0 {
		buf = make([]byte, max(m.length(), m.length()))
		call = comm.Recv(buf, r.from, r.tag)
	}
	ctx, cancel := context.WithCancel(m.ctx)
	m.Cleanup(cancel)
	request := at.Start(ctx, call.Status(&status))
	r.cancel = func() {
		cancel()
		require.ErrorIs(m, request.Wait(), context.Canceled)
	}
	if i := slices.IndexFunc(at.unexpected, r.wants); i < 0 {
		at.posted = append(at.posted, r)
	} else if r.gets = at.unexpected[i]; !r.probe {
		at.unexpected = slices.Delete(at.unexpected, i, i+1)
	}
	m.checks = append(m.checks, func() {
		if r.gets == nil {
			return
		}
		err, want, got := request.Wait(), r.gets.data, inbox.Data
		require.Equal(m, r.gets.status(), status, "%v", err)
		if buf != nil {
			want, got = make([]byte, len(buf)), buf
			if len(r.gets.data) <= len(buf) {
				copy(want, r.gets.data)
			} else {
				require.ErrorIs(m, err, comm.ErrTruncated)
				err = nil
			}
		}
		require.NoError(m, err)
		require.True(m, r.probe || bytes.Equal(want, got), "wrong data")
	})
}

func (m *matchingModel) tryProbe(at *modelMember, r *modelReceive) {
	m.settle(at.inWorld)
	if i := slices.IndexFunc(at.unexpected, r.wants); i >= 0 {
		r.gets = at.unexpected[i]
		if r.gets.held != nil {
			requireRunning(m.T, r.gets.held)
		}
	}
	var status comm.Status
	require.NoError(m, at.Do(m.ctx, comm.TryProbe[byte](&status, r.from, r.tag)))
	require.Equal(m, r.gets.status(), status)
}

func (m *matchingModel) step() {
	at := pick(m.random, m.members)
	other := pick(m.random, at.peers)
	r := &modelReceive{from: pick(m.random, []int{other.Rank(), comm.AnyRank}), tag: pick(m.random, []int{0, 1, 2, comm.AnyTag})}
	switch way := m.random.IntN(16); {
	case way < 8:
		m.send(at, other)
	case way < 14:
		r.probe = way == 13
		m.receive(at, r)
	case way == 14:
		m.tryProbe(at, r)
	case len(at.posted) > 0:
		i := m.random.IntN(len(at.posted))
		at.posted[i].cancel()
		at.posted = slices.Delete(at.posted, i, i+1)
	}
}

// addComms splits the world into so many communicators.
func (m *matchingModel) addComms(count int) {
	keys, comms := m.random.Perm(len(m.world)), make([][]*modelMember, count)
	for inWorld, c := range deriveAll(m.T, m.world, func(c *comm.Comm) (*comm.Comm, error) { return c.Split(m.ctx, c.Rank()%count, keys[c.Rank()]) }) {
		require.NoError(m, c.SetSendBuffer(m.ctx, 1<<30))
		if comms[inWorld%count] == nil {
			comms[inWorld%count] = make([]*modelMember, c.Size())
		}
		member := &modelMember{Comm: c, inWorld: inWorld, peers: comms[inWorld%count]}
		member.peers[c.Rank()], m.members = member, append(m.members, member)
	}
}

func TestRandomMessagesMatchAsASerialModelSays(t *testing.T) {
	noise := make([]byte, modelLongest+8192)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	eachSeed(t, long.Pick[uint64](15, 24), func(t *testing.T, seed uint64, ranks int, base transport.Transport) {
		m := &matchingModel{T: t, random: rand.New(rand.NewPCG(seed, 0)), inFlight: map[int]int{}}
		if seed%3 != 0 {
			base = linktest.Choppy(base, seed, 0)
		}
		m.ctx, m.world = local(t, ranks, comm.WithTransports(base))
		for rank := range m.world {
			m.pools = append(m.pools, slices.Clone(noise[rank:][:modelLongest+4096]))
		}
		m.addComms(1)
		m.addComms(2)
		for range 300 {
			m.step()
		}
		for _, at := range m.members {
			for _, r := range at.posted {
				r.cancel()
			}
			for len(at.unexpected) > 0 {
				m.receive(at, &modelReceive{from: comm.AnyRank, tag: comm.AnyTag})
			}
		}
		for _, check := range m.checks {
			check()
		}
		for _, at := range m.members {
			require.NoError(t, at.Finalize(m.ctx), "rank %d", at.inWorld)
		}
	})
}
