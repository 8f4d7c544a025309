package netaddr

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// serviceHost stands for the address at which the dialer reaches the bootstrap service. A rank on the service's host
// advertises it, and so need not guess which of its addresses the others can reach.
const serviceHost = ""

// Advertised maps the addresses that a rank listens on to those that peers dial. The zero value changes nothing.
type Advertised struct {
	Hosts  []string `json:",omitempty"`
	Shift  int      `json:",omitempty"` // is added to ports
	Mapped bool     `json:",omitempty"` // the user gave the host, so it may work only from outside
}

// Translate returns what a peer should dial for addr, if that is an IP address and port, alone or before a slash.
// Other addresses are returned unchanged. inside says that the peer is behind the same address translation.
func (a Advertised) Translate(addr string, peer Route, inside bool) string {
	if len(a.Hosts) == 0 {
		return addr
	}
	head, _, _ := strings.Cut(addr, "/")
	listening, err := netip.ParseAddrPort(head)
	if err != nil {
		return addr
	}
	host, port := a.hostFor(peer), int(listening.Port())+a.Shift
	if inside && a.Mapped {
		host, port = Dialable(listening.Addr()).String(), int(listening.Port())
	}
	return net.JoinHostPort(host, strconv.Itoa(port)) + addr[len(head):]
}

// hostFor prefers a host of the IP version that the peer is known to have.
func (a Advertised) hostFor(peer Route) string {
	host := a.Hosts[max(0, slices.IndexFunc(a.Hosts, func(host string) bool {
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
		return Loopback
	}
	return addr
}
