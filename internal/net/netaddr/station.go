package netaddr

import (
	"net/netip"
)

// everywhere is all interfaces. Go takes it for both IP versions, and unlike :: it works where there is no IPv6.
var everywhere = netip.IPv4Unspecified()

// A Route is how a rank reaches the bootstrap service.
type Route struct {
	Local   netip.Addr
	Service netip.AddrPort
	Open    bool // the service listens on all interfaces, so ranks may reach it by different ones
}

// AtService reports whether the rank is on the service's host.
func (r Route) AtService() bool { return r.Local.IsLoopback() || r.Local == r.Service.Addr() }

// A Station is where a rank listens, and the sign that tells its peers how to get there.
type Station struct {
	Host  netip.Addr // unspecified for all interfaces
	Ports Ports
	Sign  Sign
}

// Settle returns the station of a rank. Unless the user says otherwise, it listens as widely as the service does.
func (w Wish) Settle(route Route, interfaces func() Interfaces) (s Station, err error) {
	s = Station{Host: route.Local, Ports: w.ports}
	switch {
	case w.where != "":
		if s.Host, err = interfaces().find(w.where, route.Local); err != nil {
			return s, err
		}
	case route.Open || w.advertised != "":
		s.Host = everywhere
	}
	switch {
	case w.advertised != "":
		s.Sign = Sign{Hosts: []string{w.advertised}, Shift: w.shift, Mapped: true}
	case !s.Host.IsUnspecified():
	case route.AtService():
		s.Sign.Hosts = []string{serviceHost}
	default:
		s.Sign.Hosts = []string{route.Local.String()}
		if other, ok := interfaces().Sibling(route.Local); ok {
			s.Sign.Hosts = append(s.Sign.Hosts, other.String())
		}
	}
	return s, nil
}

// ForService returns where rank 0 hosts a service whose address it is free to choose, with the hosts that others should
// try. It takes a sole port only if that is shared, and else leaves it for the rank's links.
func (w Wish) ForService(oneHost, shared bool, interfaces func() Interfaces) (s Station, err error) {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	s.Host = everywhere
	if w.where != "" {
		if s.Host, err = interfaces().find(w.where, netip.IPv4Unspecified()); err != nil {
			return s, err
		}
	}
	if w.ports.count() > 1 || shared {
		s.Ports, s.Sign.Shift = w.ports, w.shift
	}
	switch {
	case oneHost:
		return Station{Host: loopback, Sign: Sign{Hosts: []string{loopback.String()}}}, nil
	case w.advertised != "":
		s.Sign.Hosts = []string{w.advertised}
	case !s.Host.IsUnspecified():
		s.Sign.Hosts = []string{s.Host.String()}
	default:
		for _, addr := range append([]netip.Addr{loopback}, interfaces().Outward()...) {
			s.Sign.Hosts = append(s.Sign.Hosts, addr.String())
		}
	}
	return s, nil
}
