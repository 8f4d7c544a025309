package netaddr

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Interfaces are the addresses of a host that peers could dial, in the system's order.
type Interfaces []Interface

// An Interface is one address, with the length of its subnet, and the name of the device that has it.
type Interface struct {
	Name   string
	Prefix netip.Prefix
}

// Addr returns the address.
func (i Interface) Addr() netip.Addr { return i.Prefix.Addr() }

// OwnInterfaces returns this host's addresses, except link-local IPv6 ones, whose zones mean nothing to a peer.
func OwnInterfaces() Interfaces {
	var all Interfaces
	devices, _ := net.Interfaces() // without them, only addresses that the user gives work
	for _, device := range devices {
		if device.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, _ := device.Addrs()
		for _, addr := range addrs {
			if p, err := netip.ParsePrefix(addr.String()); err == nil && (p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast()) {
				all = append(all, Interface{device.Name, p})
			}
		}
	}
	return all
}

func (all Interfaces) String() string {
	var parts []string
	for _, i := range all {
		parts = append(parts, i.Name+" "+i.Prefix.String())
	}
	return strings.Join(parts, ", ")
}

func (all Interfaces) filter(keep func(Interface) bool) (addrs []netip.Addr) {
	for _, i := range all {
		if keep(i) {
			addrs = append(addrs, i.Addr())
		}
	}
	return addrs
}

// find returns the address that where names. If there are several, it prefers like, and then one of the same IP version.
func (all Interfaces) find(where string, like netip.Addr) (netip.Addr, error) {
	ip, ipErr := netip.ParseAddr(where)
	ip = ip.Unmap()
	if ipErr == nil && (ip.IsUnspecified() || ip.IsLoopback() || len(all) == 0) {
		return ip, nil
	}
	block, _ := netip.ParsePrefix(where)
	found := all.filter(func(i Interface) bool { return i.Name == where || i.Addr() == ip || block.Contains(i.Addr()) })
	if where == "localhost" {
		found = all.filter(func(i Interface) bool { return i.Addr().IsLoopback() })
	}
	if len(found) == 0 {
		return ip, fmt.Errorf("this host has no interface or address %s to listen on; choose from %v", where, all)
	}
	if slices.Contains(found, like) {
		return like, nil
	}
	return found[max(0, slices.IndexFunc(found, func(a netip.Addr) bool { return a.Is4() == like.Is4() }))], nil
}

// Sibling returns an address of the other family on the device that has addr.
func (all Interfaces) Sibling(addr netip.Addr) (netip.Addr, bool) {
	if at := slices.IndexFunc(all, func(i Interface) bool { return i.Addr() == addr }); at >= 0 {
		if others := all.filter(func(i Interface) bool { return i.Name == all[at].Name && i.Addr().Is4() != addr.Is4() }); others != nil {
			return others[0], true
		}
	}
	return netip.Addr{}, false
}

// Outward returns the addresses at which other hosts might reach this one.
func (all Interfaces) Outward() []netip.Addr {
	return all.filter(func(i Interface) bool { return !i.Addr().IsLoopback() })
}

// Have reports whether addr is one of the addresses.
func (all Interfaces) Have(addr netip.Addr) bool {
	return slices.ContainsFunc(all, func(i Interface) bool { return i.Addr() == addr })
}

// Beside returns the addresses whose subnets hold addr.
func (all Interfaces) Beside(addr netip.Addr) []netip.Addr {
	return all.filter(func(i Interface) bool { return i.Prefix.Contains(addr) })
}

// Likeliest sorts the hosts at which a listener may be found, with those on one of this host's subnets first.
// Addresses that this host has too come last: either the listener is here, or they belong to a container bridge on both hosts.
func (all Interfaces) Likeliest(hosts []string) []string {
	rank := func(host string) int {
		ip, _ := netip.ParseAddr(host)
		switch {
		case ip.IsLoopback():
			return 2
		case all.Have(ip):
			return 3
		case all.Beside(ip) != nil:
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(hosts), func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}
