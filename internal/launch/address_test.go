package launch

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/net/netaddr"
)

func TestAddressForPeers(t *testing.T) {
	var m machine
	for _, text := range []string{"127.0.0.1", "fe80::1", "10.0.0.1", "fd00::1"} {
		m.Addresses = append(m.Addresses, netip.MustParseAddr(text))
	}
	for server, want := range map[string]string{
		"fd00::1": "fd00::1", "127.0.0.1": "10.0.0.1", "fe80::1%eth0": "10.0.0.1", "10.9.9.9": "10.0.0.1", "": "10.0.0.1",
	} {
		assert.Equal(t, want, m.addressForPeers(t.Context(), "client 50000 "+server+" 22", "10.0.0.1", machine{}).String(), server)
	}
}

func TestTheAddressGoesBeforeBarePorts(t *testing.T) {
	for _, c := range []struct{ set, addr, want string }{
		{"", "10.0.0.1", "10.0.0.1"},
		{"", "fd00::1", "fd00::1"},
		{":7000", "10.0.0.1", "10.0.0.1:7000"},
		{":7000-7009", "fd00::1", "[fd00::1]:7000-7009"},
		{"eth0:7000", "10.0.0.1", "eth0:7000"},
		{"::1", "10.0.0.1", "::1"},
	} {
		env, known := environment{}.with(jobenv.Listen, c.set).listeningOn(netip.MustParseAddr(c.addr))
		assert.True(t, known)
		assert.Equal(t, c.want, env.get(jobenv.Listen))
	}
	_, known := environment{}.listeningOn(netip.Addr{})
	assert.False(t, known)
}

func TestRanksOnAllInterfacesAdvertiseTheAddress(t *testing.T) {
	for _, listen := range []string{"0.0.0.0", "::", "[::]:7000-7009"} {
		env, known := environment{}.with(jobenv.Listen, listen).listeningOn(netip.MustParseAddr("fd00::1"))
		assert.True(t, known)
		assert.Equal(t, []string{listen, "fd00::1"}, []string{env.get(jobenv.Listen), env.get(jobenv.Advertise)})
	}
}

func TestHostsAgreeOnAddresses(t *testing.T) {
	// Each host is its guess, or ?, and then the addresses of eth0.
	for hosts, want := range map[string]string{
		"? 10.0.0.1/24, ? 10.0.0.2/24":                                   "[10.0.0.1 10.0.0.2]",
		"fd00::1 10.0.0.1/24 fd00::1/64, 10.0.0.2 10.0.0.2/24":           "[10.0.0.1 10.0.0.2]",
		"10.0.0.1 10.0.0.1/24 fd00::1/64, fd00::2 fd00::2/64":            "[fd00::1 fd00::2]",
		"fd00::1 10.0.0.1/24 fd00::1/64, fd00::2 10.0.0.2/24 fd00::2/64": "[fd00::1 fd00::2]",
		"10.0.0.1 10.0.0.1/24, fd00::2 fd00::2/64":                       "[10.0.0.1 fd00::2]",
		"? 10.0.0.1/24, 10.9.0.2 10.9.0.2/24":                            "[invalid IP 10.9.0.2]",
	} {
		var all []*hostInfo
		for host := range strings.SplitSeq(hosts, ",") {
			words := strings.Fields(host)
			r := &hostInfo{Machine: host, Interfaces: netaddr.Interfaces{{Name: "docker0", Prefix: netip.MustParsePrefix("172.17.0.1/16")}}}
			r.Address, _ = netip.ParseAddr(words[0])
			for _, prefix := range words[1:] {
				r.Interfaces = append(r.Interfaces, netaddr.Interface{Name: "eth0", Prefix: netip.MustParsePrefix(prefix)})
			}
			all = append(all, r)
		}
		agreeOnAddresses(all)
		assert.Equal(t, want, fmt.Sprint([]netip.Addr{all[0].Address, all[1].Address}), hosts)
	}
}
