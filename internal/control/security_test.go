package control

import (
	"bytes"
	"encoding/base64"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/tutti/tutti/internal/net/secure"
	"github.com/tutti/tutti/test/long"
)

// serveEach listens on loopback until the test ends, and closes each connection after handling it.
func serveEach(t *testing.T, handle func(net.Conn)) net.Addr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr()
}

// relay joins conn to a service until either ends, and returns what each sent.
func relay(t *testing.T, conn net.Conn, to *Service) []byte {
	service, err := net.Dial("tcp", to.Addr().String())
	if err != nil {
		t.Error(err)
		return nil
	}
	var up, down bytes.Buffer
	var copying sync.WaitGroup
	copying.Go(func() {
		_, _ = io.Copy(io.MultiWriter(&up, service), conn)
		_ = service.Close()
	})
	_, _ = io.Copy(io.MultiWriter(&down, conn), service)
	_ = conn.Close()
	copying.Wait()
	return append(up.Bytes(), down.Bytes()...)
}

func TestTheWireNeverShowsAKeyAndWithTLSNoMessage(t *testing.T) {
	marker := []byte("a planted marker")
	for _, tls := range []secure.Mode{secure.BetweenHosts, secure.Always, secure.Never} {
		j, recordings := newJobWith(t, ServiceConfig{TLS: tls}), make(chan []byte, 1)
		assert.Equal(t, tls, j.id.TLS())
		service := j.service
		j = j.via(serveEach(t, func(conn net.Conn) { recordings <- relay(t, conn, service) }))
		s := j.dial()
		cards, err := s.Join(t.Context(), 0, 1, marker, 0)
		require.NoError(t, err)
		assert.Equal(t, [][]byte{marker}, cards)
		require.NoError(t, s.Close())

		wire := <-recordings
		shows := func(data []byte) bool {
			return bytes.Contains(wire, data) || bytes.Contains(wire, base64.StdEncoding.AppendEncode(nil, data))
		}
		assert.Equal(t, tls != secure.Always, shows(marker), "on loopback")
		data, err := j.id.MarshalBinary()
		require.NoError(t, err)
		for _, key := range [][]byte{secretIn(data), j.id.sessionKey().Secret, s.Key(), []byte(j.id.Text())} {
			assert.False(t, shows(key))
		}
	}
}

func TestARequestWithoutAHandshakeIsNotTaken(t *testing.T) {
	j := newJob(t)
	conn, err := net.Dial("tcp", j.service.Addr().String())
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	s, err := newSession(connection{Conn: conn}, j.id)
	if err == nil { // or it has been turned away already
		_, err = s.Join(t.Context(), 0, 1, nil, 0)
	}
	require.Error(t, err)
	require.NoError(t, j.join(0, 1))
}

func TestSilentStrangersPastTheLimitLockNobodyOut(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	strangers := make([]net.Conn, secure.MaxPending+10)
	for i := range strangers {
		conn, err := net.Dial("tcp", j.service.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		strangers[i] = conn
	}
	j.form(2)
	for _, evicted := range strangers[:10] {
		_, err := evicted.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
}

func TestARankThatIsDroppedTriesAgain(t *testing.T) {
	j := newJob(t)
	var connections atomic.Int32
	service := j.service
	j = j.via(serveEach(t, func(conn net.Conn) {
		if connections.Add(1) > 1 {
			relay(t, conn, service)
		}
	}))
	require.NoError(t, j.join(0, 1))
	assert.Equal(t, int32(2), connections.Load())
}

func TestACrowdThatDialsAtOnceForms(t *testing.T) {
	size := long.Pick(secure.MaxPending+32, 2*secure.MaxPending)
	j := newJob(t)
	var ranks errgroup.Group
	for rank := range size {
		ranks.Go(func() error {
			s, err := Dial(t.Context(), j.id)
			if err == nil {
				t.Cleanup(s.HangUp)
				_, err = s.Join(t.Context(), rank, size, nil, 0)
			}
			return err
		})
	}
	require.NoError(t, ranks.Wait())
}

// FuzzRequests plays a rank that holds the secret and sends anything.
func FuzzRequests(f *testing.F) {
	join := message{Kind: kindJoin, Entry: &entry{Size: 1}}.frame()
	f.Add(slices.Concat(join, message{Kind: kindLeft, Body: []byte("bye")}.frame()))
	f.Add(slices.Concat(join, message{Kind: kindSend, Rank: 7}.frame()))
	f.Add(message{Kind: kindJoin}.frame())
	f.Add([]byte{255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, input []byte) {
		j, m := newJobState(ID{}, func(*job) {}), newMember(nil)
		for r := bytes.NewReader(input); ; {
			msg, err := readMessage(r, maxFrame)
			require.LessOrEqual(t, len(msg.Body), MaxPayload)
			if err != nil {
				return
			}
			if msg.Entry.check() == nil && m.rank == NoRank {
				again, err := readMessage(bytes.NewReader(message{Entry: msg.Entry}.frame()), maxFrame)
				require.NoError(t, err)
				require.Equal(t, msg.Entry, again.Entry)
				j.join(m, msg.Entry, true)
			} else if !j.handle(m, msg) {
				return
			}
		}
	})
}
