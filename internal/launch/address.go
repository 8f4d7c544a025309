package launch

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

const lookupTimeout = 2 * time.Second

// A machine is a network stack: processes on the same one share a loopback interface.
type machine struct {
	Identity  string // equal for processes on the same machine
	Addresses []netip.Addr
}

func thisMachine() machine {
	var m machine
	networks, _ := net.InterfaceAddrs()
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			m.Addresses = append(m.Addresses, prefix.Addr())
		}
	}
	m.Identity = fmt.Sprintf("%q %q %v", sys.Machine(), sys.Network(), m.Addresses)
	return m
}

func (m machine) has(addr netip.Addr) bool { return slices.Contains(m.Addresses, addr.Unmap()) }

// is reports whether h is this machine, and so needs no ssh. It looks up only names that start like this machine's own,
// since any other may be an alias in ssh's configuration.
func (m machine) is(ctx context.Context, h hostlist.Host) bool {
	if h.User != "" {
		return false
	}
	if addr, err := netip.ParseAddr(h.Name); err == nil {
		return m.has(addr)
	}
	own, _ := os.Hostname()
	if strings.EqualFold(h.Name, "localhost") || strings.EqualFold(h.Name, own) {
		return true
	}
	label, _, _ := strings.Cut(h.Name, ".")
	ownLabel, _, _ := strings.Cut(own, ".")
	return strings.EqualFold(label, ownLabel) && slices.ContainsFunc(resolve(ctx, h.Name), m.has)
}

func resolve(ctx context.Context, name string) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	return addrs
}

// defaultRoutes are addresses reserved for documentation, which only a default route leads to.
var defaultRoutes = []netip.Addr{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("2001:db8::1")}

// addressForPeers guesses where other hosts reach this machine, which the host list calls name and ssh has logged in to.
func (m machine) addressForPeers(ctx context.Context, sshConnection, name string, launcher machine) netip.Addr {
	if fields := strings.Fields(sshConnection); len(fields) == 4 {
		if server, err := netip.ParseAddr(fields[2]); err == nil && m.offers(server) {
			return server.Unmap()
		}
	}
	for _, addr := range resolve(ctx, name) {
		if m.offers(addr) {
			return addr.Unmap()
		}
	}
	return m.addressTowards(launcher.Addresses)
}

// offers reports whether addr is this machine's, and of use to others.
func (m machine) offers(addr netip.Addr) bool { return addr.IsGlobalUnicast() && m.has(addr) }

// addressTowards returns the source address of the first route that there is to the targets, or else of the default route.
func (m machine) addressTowards(targets []netip.Addr) netip.Addr {
	for _, target := range slices.Concat(targets, defaultRoutes) {
		if !target.IsGlobalUnicast() || m.has(target) { // an address that both have, such as Docker's bridge, leads nowhere
			continue
		}
		const discardPort = 9
		conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(target, discardPort))) // sends nothing
		if err != nil {
			continue
		}
		source := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		_ = conn.Close()
		if source.IsGlobalUnicast() {
			return source
		}
	}
	return netip.Addr{}
}

// agreeOnAddresses fills in the addresses that hosts could not guess, and makes all of one IP version if it can.
func agreeOnAddresses(hosts []*hostInfo) {
	oneMachine := !slices.ContainsFunc(hosts, func(h *hostInfo) bool { return h.Machine != hosts[0].Machine })
	for _, h := range hosts {
		if oneMachine {
			h.Address = netaddr.Loopback
		} else if !h.Address.IsValid() {
			h.Address = h.addressAmong(hosts)
		}
	}
	for _, is4 := range []bool{true, false} {
		var addrs []netip.Addr
		for _, h := range hosts {
			if h.Address.Is4() == is4 {
				addrs = append(addrs, h.Address)
			} else if other, ok := h.Interfaces.Sibling(h.Address); ok {
				addrs = append(addrs, other)
			}
		}
		mixed := slices.ContainsFunc(hosts, func(h *hostInfo) bool { return h.Address.Is4() != hosts[0].Address.Is4() })
		if mixed && len(addrs) == len(hosts) {
			for i, h := range hosts {
				h.Address = addrs[i]
			}
		}
	}
}

// addressAmong returns an address on a subnet that another host is on too, or else the only one, if any.
func (r *hostInfo) addressAmong(hosts []*hostInfo) netip.Addr {
	for _, other := range hosts {
		for _, theirs := range other.Interfaces.Outward() {
			if beside := r.Interfaces.Beside(theirs); beside != nil && !r.Interfaces.Have(theirs) {
				return beside[0]
			}
		}
	}
	if own := r.Interfaces.Outward(); len(own) == 1 {
		return own[0]
	}
	return netip.Addr{}
}
