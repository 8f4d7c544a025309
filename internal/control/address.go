package control

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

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

// address returns where to dial the service.
func (id ID) address() string {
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
