package netaddr

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// serviceHost stands for whichever address the dialer reaches the bootstrap service at. It spares a rank on the
// service's host a guess at which of its addresses others can reach.
const serviceHost = ""

// A Sign turns the addresses that a rank listens on into those that peers dial. The zero value changes nothing.
type Sign struct {
	Hosts  []string
	Shift  int  // is added to ports
	Mapped bool // the user gave the host, so it may work only from outside
}

// Translate returns what a peer dials for a listener's address: an IP address and port, alone or before a slash.
// It returns any other unchanged. inside says that the peer is behind the same mapping.
func (s Sign) Translate(addr string, peer Route, inside bool) string {
	if len(s.Hosts) == 0 {
		return addr
	}
	head, _, _ := strings.Cut(addr, "/")
	listening, err := netip.ParseAddrPort(head)
	if err != nil {
		return addr
	}
	host, port := s.hostFor(peer), int(listening.Port())+s.Shift
	if inside && s.Mapped {
		host, port = Dialable(listening.Addr()).String(), int(listening.Port())
	}
	return net.JoinHostPort(host, strconv.Itoa(port)) + addr[len(head):]
}

// hostFor prefers the family that the peer is known to have.
func (s Sign) hostFor(peer Route) string {
	host := s.Hosts[max(0, slices.IndexFunc(s.Hosts, func(host string) bool {
		ip, _ := netip.ParseAddr(host)
		return !peer.Local.IsLoopback() && ip.BitLen() == peer.Local.BitLen()
	}))]
	if host == serviceHost {
		return peer.Service.Addr().String()
	}
	return host
}

// Dialable returns what this host itself dials for a listener on addr.
func Dialable(addr netip.Addr) netip.Addr {
	if addr.IsUnspecified() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return addr
}
