package secure

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/internal/net/auth"
)

const marker = "a planted marker"

var secret = []byte("a secret that stays at home")

// A tap records what is written to it.
type tap struct {
	net.Conn
	said bytes.Buffer
}

func (c *tap) Write(p []byte) (int, error) {
	c.said.Write(p)
	return c.Conn.Write(p)
}

type exchange struct {
	client, server       tap
	clientErr, serverErr error
	hello, received      []byte
}

// connect sends the marker from a client to a server.
func connect(client, server Key) *exchange {
	x := new(exchange)
	x.client.Conn, x.server.Conn = net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		var conn net.Conn
		if conn, x.hello, x.serverErr = Server(&x.server, func([]byte) (Key, bool) { return server, true }); x.serverErr == nil {
			x.received, x.serverErr = io.ReadAll(conn)
		}
		_ = x.server.Close()
	}()
	var conn net.Conn
	if conn, x.clientErr = Client(&x.client, client, []byte("hello")); x.clientErr == nil {
		_, x.clientErr = io.WriteString(conn, marker)
	}
	_ = x.client.Close()
	<-done
	return x
}

func TestTLSHidesWhatFollowsIfEitherEndWantsIt(t *testing.T) {
	for _, client := range []Mode{BetweenHosts, Always, Never} {
		for _, server := range []Mode{BetweenHosts, Always, Never} {
			x := connect(Key{secret, client}, Key{secret, server}) // a pipe is not known to stay within the host
			require.NoError(t, x.clientErr)
			require.NoError(t, x.serverErr)
			assert.Equal(t, "hello", string(x.hello))
			assert.Equal(t, marker, string(x.received))
			assert.Equal(t, client == Never && server == Never, bytes.Contains(x.client.said.Bytes(), []byte(marker)))
			assert.NotContains(t, x.client.said.String()+x.server.said.String(), string(secret))
		}
	}
}

func TestAStrangerGetsNothingThatDependsOnTheSecret(t *testing.T) {
	x := connect(Key{[]byte("a guess"), Always}, Key{secret, Always})
	require.ErrorIs(t, x.clientErr, auth.ErrWrongKey)
	const challengeSize = 39
	assert.Equal(t, make([]byte, 33), x.server.said.Bytes()[challengeSize:], "an empty verdict, and no TLS")
}

// playback is a peer that says the same whatever it hears.
type playback struct {
	net.Conn
	script io.Reader
}

func (p playback) Read(b []byte) (int, error) { return p.script.Read(b) }
func (playback) LocalAddr() net.Addr          { return nil }
func (playback) RemoteAddr() net.Addr         { return nil }
func (playback) Write(b []byte) (int, error)  { return len(b), nil }

func TestARecordingCannotBeReplayed(t *testing.T) {
	for _, key := range []Key{{secret, Never}, {secret, Always}} {
		x := connect(key, key)
		_, _, err := Server(playback{script: &x.client.said}, func([]byte) (Key, bool) { return key, true })
		require.ErrorIs(t, err, auth.ErrWrongKey)
		_, err = Client(playback{script: &x.server.said}, key, []byte("hello"))
		require.ErrorIs(t, err, auth.ErrWrongKey)
	}
}

// Someone who relays the first handshake between two ranks must not get through the second.
func TestTLSDemandsTheKeyOfEitherEnd(t *testing.T) {
	for dialed, other := range map[bool]func(net.Conn, *tls.Config) *tls.Conn{true: tls.Server, false: tls.Client} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		near, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		far, err := listener.Accept()
		require.NoError(t, err)
		require.NoError(t, listener.Close())

		config, err := tlsConfig([]byte("another secret"))
		require.NoError(t, err)
		config.VerifyConnection = nil
		go func() {
			_ = other(far, config).Handshake()
			_ = far.Close()
		}()
		_, err = Encrypt(near, secret, dialed)
		require.ErrorContains(t, err, "not the job's")
		require.NoError(t, near.Close())
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
