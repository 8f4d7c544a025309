package netaddr

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// allInterfaces covers both IP versions in Go, and unlike :: it works on hosts without IPv6.
var allInterfaces = netip.IPv4Unspecified()

// Loopback is where a job that is confined to one host listens.
var Loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// A Route is how a rank reaches the bootstrap service.
type Route struct {
	Local   netip.Addr
	Service netip.AddrPort
	Open    bool // the service listens on all interfaces, so ranks may reach it by different ones
}

// AtService reports whether the rank is on the service's host.
func (r Route) AtService() bool { return r.Local.IsLoopback() || r.Local == r.Service.Addr() }

// A Binding is the address that a rank binds to, and what it advertises to its peers.
type Binding struct {
	Host       netip.Addr // unspecified for all interfaces
	Ports      Ports
	Advertised Advertised
}

// Resolve returns a rank's binding. By default a rank listens on all interfaces if the bootstrap service does,
// and otherwise on the address that reaches the service.
func (s Spec) Resolve(route Route, interfaces func() Interfaces) (b Binding, err error) {
	b = Binding{Host: route.Local, Ports: s.ports}
	switch {
	case s.where != "":
		if b.Host, err = interfaces().find(s.where, route.Local); err != nil {
			return b, err
		}
	case route.Open || s.advertised != "":
		b.Host = allInterfaces
	}
	switch {
	case s.advertised != "":
		b.Advertised = Advertised{Hosts: []string{s.advertised}, Shift: s.shift, Mapped: true}
	case !b.Host.IsUnspecified():
	case route.AtService():
		b.Advertised.Hosts = []string{serviceHost}
	default:
		b.Advertised.Hosts = []string{route.Local.String()}
		if other, ok := interfaces().Sibling(route.Local); ok {
			b.Advertised.Hosts = append(b.Advertised.Hosts, other.String())
		}
	}
	return b, nil
}

// ForService returns where rank 0 should host a bootstrap service, with the hosts at which other ranks should look for it.
// If the user gave a single port, the service takes it only if shared is set. Otherwise the rank's links need that port.
func (s Spec) ForService(oneHost, shared bool, interfaces func() Interfaces) (b Binding, err error) {
	b.Host = allInterfaces
	if s.where != "" {
		if b.Host, err = interfaces().find(s.where, netip.IPv4Unspecified()); err != nil {
			return b, err
		}
	}
	if s.ports.count() > 1 || shared {
		b.Ports, b.Advertised.Shift = s.ports, s.shift
	}
	switch {
	case oneHost:
		return Binding{Host: Loopback, Advertised: Advertised{Hosts: []string{Loopback.String()}}}, nil
	case s.advertised != "":
		b.Advertised.Hosts = []string{s.advertised}
	case !b.Host.IsUnspecified():
		b.Advertised.Hosts = []string{b.Host.String()}
	default:
		for _, addr := range append([]netip.Addr{Loopback}, interfaces().Outward()...) {
			b.Advertised.Hosts = append(b.Advertised.Hosts, addr.String())
		}
	}
	return b, nil
}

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
