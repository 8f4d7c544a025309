package control

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
)

// ErrMalformedID is wrapped by the error for an ID that is empty, zero, truncated or otherwise damaged.
var ErrMalformedID = errors.New("bootstrap: malformed ID")

// An ID names a job, says where its service listens, and holds the secret that admits a rank to it.
// Users have it as bootstrap.ID, whose documentation is its contract.
type ID struct {
	addr   netip.AddrPort // only the port, if there is a name
	name   string         // of the host, instead of its address
	tls    secure.Mode
	job    uint64
	secret unique.Handle[[secretSize]byte] // a pointer, which fmt does not follow when it prints an unexported field
}

// The binary form is: format, flags, job, secret, port, host, checksum. The text form is a prefix and that in base64.
const (
	idFormat     = 2
	secretSize   = 32
	flagsAt      = 1
	jobAt        = flagsAt + 1
	secretAt     = jobAt + 8
	portAt       = secretAt + secretSize
	hostAt       = portAt + 2
	maxHost      = 42 // keeps the text under 128 bytes
	textPrefix   = "tutti-"
	hiddenPrefix = "tutti-job("
)

const (
	flagTLS = 1 << iota
	flagName
	flagNoTLS
)

var tlsFlags = [...]byte{secure.Always: flagTLS, secure.Never: flagNoTLS}

// The ways in which an ID is malformed.
var (
	errZeroID    = malformed("it is the zero ID; get one from Service.NewID or ParseID")
	errEmptyID   = malformed("it is empty; pass the result of ID.Text or ID.MarshalBinary")
	errDamagedID = malformed("it is truncated or altered; copy the whole ID again")
)

func malformed(advice string) error { return fmt.Errorf("%w: %s", ErrMalformedID, advice) }

// RandomID returns a new ID for the service at addr. Its job number is random,
// which lets a service tell its own IDs from those of an earlier one on the same port.
func RandomID(addr netip.AddrPort, tls secure.Mode) ID {
	var random [8 + secretSize]byte
	rand.Read(random[:])
	return ID{addr: addr, tls: tls, job: binary.BigEndian.Uint64(random[:]) | notShared, secret: unique.Make([secretSize]byte(random[8:]))}
}

// ParseID reads the result of [ID.Text], ignoring white space around it.
func ParseID(text string) (ID, error) {
	text = strings.TrimSpace(text)
	encoded, hasPrefix := strings.CutPrefix(text, textPrefix)
	switch {
	case text == "":
		return ID{}, errEmptyID
	case strings.HasPrefix(text, hiddenPrefix):
		return ID{}, malformed("this is the printed form, which hides the secret; use ID.Text, not String or %v")
	case !hasPrefix:
		return ID{}, malformed("it does not start with " + textPrefix + "; pass the result of ID.Text")
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return ID{}, errDamagedID
	}
	var id ID
	err = id.UnmarshalBinary(data)
	return id, err
}

// Text returns the whole ID, secret included, as one word that needs no quoting. It is empty where
// [ID.MarshalBinary] fails.
func (id ID) Text() string {
	text, _ := id.MarshalText()
	return string(text)
}

// TLS returns which connections the holder encrypts: those to the service, and links between ranks.
func (id ID) TLS() secure.Mode { return id.tls }

// WithTLS returns the ID of the same job, for a holder with another mode.
func (id ID) WithTLS(mode secure.Mode) ID {
	id.tls = mode
	return id
}

// String describes the ID without its secret.
func (id ID) String() string {
	if id == (ID{}) {
		return hiddenPrefix + "none)"
	}
	return fmt.Sprintf("%s%016x@%s)", hiddenPrefix, id.job, id.Address())
}

// Format prints the result of [ID.String] for every verb, so that none shows the secret.
func (id ID) Format(f fmt.State, verb rune) {
	if verb != 'q' {
		verb = 's'
	}
	fmt.Fprintf(f, fmt.FormatString(f, verb), id.String())
}

// MarshalText returns the result of [ID.Text], or the error of [ID.MarshalBinary].
func (id ID) MarshalText() ([]byte, error) {
	data, err := id.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return base64.RawURLEncoding.AppendEncode([]byte(textPrefix), data), nil
}

// UnmarshalText sets the ID as [ParseID] would.
func (id *ID) UnmarshalText(text []byte) error {
	parsed, err := ParseID(string(text))
	if err == nil {
		*id = parsed
	}
	return err
}

// MarshalBinary returns the whole ID, secret included. It fails for the zero ID, and for one whose host
// name is over 42 bytes.
func (id ID) MarshalBinary() ([]byte, error) {
	if id == (ID{}) {
		return nil, errZeroID
	}
	flags, host := tlsFlags[id.tls], id.addr.Addr().AsSlice()
	if id.name != "" {
		flags, host = flags|flagName, []byte(id.name)
	}
	if len(host) > maxHost {
		return nil, fmt.Errorf("bootstrap: an ID with a host name of over %d bytes cannot be passed on; give an IP address", maxHost)
	}
	data := binary.BigEndian.AppendUint64([]byte{idFormat, flags}, id.job)
	data = append(binary.BigEndian.AppendUint16(append(data, id.secretBytes()...), id.addr.Port()), host...)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// UnmarshalBinary reads the result of [ID.MarshalBinary].
func (id *ID) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errEmptyID
	}
	if len(data) <= hostAt+crc32.Size || len(data) > hostAt+maxHost+crc32.Size {
		return errDamagedID
	}
	body, checksum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	if crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(checksum) {
		return errDamagedID
	}
	flags, host := body[flagsAt], body[hostAt:]
	tls := slices.Index(tlsFlags[:], flags&^flagName)
	if body[0] != idFormat || tls < 0 {
		return malformed("another release of tutti made it; use one release throughout the job")
	}
	var name string
	ip, ok := netip.AddrFromSlice(host)
	if flags&flagName != 0 {
		name, ip, ok = string(host), netip.Addr{}, isHostName(string(host))
	}
	if !ok {
		return errDamagedID
	}
	*id = ID{
		addr: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(body[portAt:])), name: name, tls: secure.Mode(tls),
		job: binary.BigEndian.Uint64(body[jobAt:]), secret: unique.Make([secretSize]byte(body[secretAt:])),
	}
	return nil
}

// hello names the job in the handshake.
func (id ID) hello() []byte { return binary.BigEndian.AppendUint64(nil, id.job) }

// sessionKey is for the service. It differs from [Session.Key], so that a handshake with a peer cannot be replayed to the service.
func (id ID) sessionKey() secure.Key { return secure.Key{Secret: id.deriveKey("session"), TLS: id.tls} }

func (id ID) deriveKey(purpose string) []byte { return auth.Derive(id.secretBytes(), purpose, nil) }

func (id ID) secretBytes() []byte {
	secret := id.secret.Value()
	return secret[:]
}

const maxHostName = 253

// Via returns the ID of the same job for ranks that reach its service at addr, a "host:port", as through a tunnel
// or a mapped port. A host name is looked up at each [Dial].
func (id ID) Via(addr string) (ID, error) {
	if id == (ID{}) {
		return ID{}, errZeroID
	}
	return id.at(addr)
}

func (id ID) at(addr string) (ID, error) {
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return ID{}, fmt.Errorf("bootstrap: the address %q is not host:port, with a port from 1 to 65535", addr)
	}
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && !ip.IsUnspecified() && ip.Zone() == "":
		id.name, id.addr = "", netip.AddrPortFrom(ip.Unmap(), uint16(port))
	case err != nil && isHostName(host):
		id.name, id.addr = host, netip.AddrPortFrom(netip.Addr{}, uint16(port))
	default:
		return ID{}, fmt.Errorf("bootstrap: the address %q has no host that ranks can dial; give a host's name or IP address", addr)
	}
	return id, nil
}

// Address returns where to dial the service.
func (id ID) Address() string {
	if id.name != "" {
		return net.JoinHostPort(id.name, strconv.Itoa(int(id.addr.Port())))
	}
	return id.addr.String()
}

func isHostName(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
	return host != "" && len(host) <= maxHostName && strings.Trim(host, allowed) == ""
}

// addrPortOf converts a TCP address, and unmaps an IPv4-mapped IPv6 one.
func addrPortOf(addr net.Addr) netip.AddrPort {
	mapped := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(mapped.Addr().Unmap(), mapped.Port())
}
