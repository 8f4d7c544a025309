package secure

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
)

// Encrypt runs the handshake of TLS with a peer that has proved to know the secret. Exactly one end must have dialed.
func Encrypt(conn net.Conn, secret []byte, dialed bool) (net.Conn, error) {
	config, err := tlsConfig(secret)
	if err != nil {
		return nil, fmt.Errorf("TLS: %w", err)
	}
	encrypted := tls.Server(conn, config)
	if dialed {
		encrypted = tls.Client(conn, config)
	}
	if err := encrypted.Handshake(); err != nil {
		return nil, fmt.Errorf("TLS handshake: %w", err)
	}
	return tlsConn{encrypted}, nil
}

// tlsConfig derives one key pair from the secret. Each end presents it, and requires it of the other.
func tlsConfig(secret []byte) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "tutti TLS identity", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		InsecureSkipVerify:          true, // there are no names or authorities; VerifyConnection checks the key instead
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer's key is not the job's")
			}
			return nil
		},
	}, nil
}

// A tlsConn closes without TLS's closing alert, which can block for seconds on a peer that does not read.
// The protocols above have closing messages of their own, so they still notice a truncated stream.
type tlsConn struct{ *tls.Conn }

func (c tlsConn) Close() error { return c.NetConn().Close() }

func (c tlsConn) CloseWrite() error {
	if half, ok := c.NetConn().(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
