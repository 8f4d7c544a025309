package auth

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testKey = []byte("a key that must never be seen on the wire")

func knownKey([]byte) ([]byte, bool) { return testKey, true }

type duplex struct {
	io.Reader
	io.Writer
}

// playback is a peer that says script whatever it hears.
func playback(script []byte) io.ReadWriter { return duplex{bytes.NewReader(script), io.Discard} }

// flipper inverts one byte of the stream that passes through it.
type flipper struct {
	io.Writer
	at int
}

func (f *flipper) Write(p []byte) (int, error) {
	p = bytes.Clone(p)
	if f.at >= 0 && f.at < len(p) {
		p[f.at] ^= 0xff
	}
	f.at -= len(p)
	return f.Writer.Write(p)
}

type outcome struct {
	hello                    []byte
	dialErr, acceptErr       error
	dialerSaid, acceptorSaid bytes.Buffer
}

// shake runs a handshake, damaging the dialer's byte at offset flip unless that is negative.
func shake(key, hello []byte, keyFor func([]byte) ([]byte, bool), flip int) *outcome {
	var o outcome
	dialer, acceptor := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.hello, o.acceptErr = Accept(duplex{acceptor, io.MultiWriter(&o.acceptorSaid, acceptor)}, keyFor)
		_ = acceptor.Close()
	}()
	o.dialErr = Dial(duplex{dialer, io.MultiWriter(&o.dialerSaid, &flipper{dialer, flip})}, key, hello)
	_ = dialer.Close()
	<-done
	return &o
}

func TestHandshakeCarriesHelloAndHidesKey(t *testing.T) {
	for _, hello := range [][]byte{nil, []byte("rank 3"), bytes.Repeat([]byte{7}, MaxHello)} {
		o := shake(testKey, hello, knownKey, -1)
		require.NoError(t, o.dialErr)
		require.NoError(t, o.acceptErr)
		assert.Equal(t, hello, o.hello)
		assert.NotContains(t, o.dialerSaid.String()+o.acceptorSaid.String(), string(testKey))
	}
}

func TestRefusalsReachBothSides(t *testing.T) {
	o := shake([]byte("another key"), nil, knownKey, -1)
	require.ErrorIs(t, o.dialErr, ErrWrongKey)
	require.ErrorIs(t, o.acceptErr, ErrWrongKey)

	o = shake(testKey, nil, func([]byte) ([]byte, bool) { return nil, false }, -1)
	require.ErrorIs(t, o.dialErr, ErrUnknownHello)
	require.ErrorIs(t, o.acceptErr, ErrUnknownHello)
}

func TestLongHelloIsRefused(t *testing.T) {
	require.ErrorContains(t, Dial(playback(nil), testKey, make([]byte, MaxHello+1)), "limit of 64")
}

func TestEveryByteIsCovered(t *testing.T) {
	for at := range shake(testKey, nil, knownKey, -1).dialerSaid.Len() {
		o := shake(testKey, []byte("hello"), knownKey, at)
		require.Error(t, o.acceptErr, "byte %d", at)
		require.Error(t, o.dialErr, "byte %d", at)
	}
}

func TestRecordingCannotBeReplayed(t *testing.T) {
	o := shake(testKey, nil, knownKey, -1)
	_, err := Accept(playback(o.dialerSaid.Bytes()), knownKey)
	require.ErrorIs(t, err, ErrWrongKey)
	require.ErrorIs(t, Dial(playback(o.acceptorSaid.Bytes()), testKey, nil), ErrWrongKey)
}

func TestProofCannotBeReflected(t *testing.T) {
	var sent bytes.Buffer
	challenge := newGreeting(challengeSize)
	challenge[statusAt] = accepted
	// The verdict is the dialer's own proof, read back from what it has sent.
	echo := io.MultiReader(bytes.NewReader(append(challenge, accepted)), &sent)
	skipOpening := writerFunc(func(p []byte) (int, error) {
		sent.Reset()
		return sent.Write(p)
	})
	require.ErrorIs(t, Dial(duplex{echo, skipOpening}, testKey, nil), ErrWrongKey)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestWrongVersionIsNamed(t *testing.T) {
	greeting := newGreeting(openingSize)
	greeting[versionAt] = 9
	_, err := Accept(playback(greeting), knownKey)
	require.ErrorContains(t, err, "version 9 and this side version 7")
	require.ErrorContains(t, Dial(playback(greeting), testKey, nil), "version 9 and this side version 7")
}

func TestReadsOnlyItsOwnBytes(t *testing.T) {
	toAcceptor, toDialer := make(chan []byte, 3), make(chan []byte, 3)
	dialer, acceptor := &chunkConn{in: toDialer, out: toAcceptor}, &chunkConn{in: toAcceptor, out: toDialer}
	dialed := make(chan error)
	go func() { dialed <- Dial(dialer, testKey, nil) }()
	_, err := Accept(acceptor, knownKey)
	require.NoError(t, err)
	require.NoError(t, <-dialed)
	assert.Equal(t, "data", dialer.unread.String())
	assert.Equal(t, "data", acceptor.unread.String())
}

// chunkConn sends "data" in one piece with its second write, which is each side's last.
type chunkConn struct {
	in, out chan []byte
	unread  bytes.Buffer
	writes  int
}

func (c *chunkConn) Read(p []byte) (int, error) {
	if c.unread.Len() == 0 {
		c.unread.Write(<-c.in)
	}
	return c.unread.Read(p)
}

func (c *chunkConn) Write(p []byte) (int, error) {
	chunk := bytes.Clone(p)
	c.writes++
	if c.writes == 2 {
		chunk = append(chunk, "data"...)
	}
	c.out <- chunk
	return len(p), nil
}

func FuzzHandshake(f *testing.F) {
	o := shake(testKey, []byte("hello"), knownKey, -1)
	f.Add(o.dialerSaid.Bytes())
	f.Add(o.acceptorSaid.Bytes())
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, script []byte) {
		_, err := Accept(playback(script), knownKey)
		require.Error(t, err)
		require.Error(t, Dial(playback(script), testKey, nil))
	})
}
