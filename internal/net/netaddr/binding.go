package netaddr

import "net/netip"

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
