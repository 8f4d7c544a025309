package netaddr

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func interfaces() Interfaces {
	var all Interfaces
	for _, i := range [][2]string{
		{"lo", "127.0.0.1/8"}, {"docker0", "172.17.0.1/16"}, {"eth0", "10.0.0.2/24"}, {"eth0", "fd00::2/64"}, {"ib0", "10.1.0.2/16"},
	} {
		all = append(all, Interface{i[0], netip.MustParsePrefix(i[1])})
	}
	return all
}

func route(local, service string, open bool) Route {
	return Route{netip.MustParseAddr(local), netip.AddrPortFrom(netip.MustParseAddr(service), 7300), open}
}

func TestWhereARankListensAndWhatPeersDial(t *testing.T) {
	peer4, peer6 := route("10.0.0.3", "10.0.0.1", true), route("fd00::3", "fd00::1", true)
	for name, c := range map[string]struct {
		listen, advertise string
		own, peer         Route
		host, dialed      string
	}{
		"one host":                        {own: route("127.0.0.1", "127.0.0.1", false), peer: route("127.0.0.1", "127.0.0.1", false), host: "127.0.0.1", dialed: "127.0.0.1:7000"},
		"the way to the service":          {own: route("10.0.0.2", "10.0.0.1", false), peer: peer4, host: "10.0.0.2", dialed: "10.0.0.2:7000"},
		"a name that is loopback here":    {own: route("127.0.0.1", "127.0.1.1", true), peer: peer4, host: "0.0.0.0", dialed: "10.0.0.1:7000"},
		"the service's host, two ways":    {own: route("10.1.0.2", "10.1.0.2", true), peer: peer6, host: "0.0.0.0", dialed: "[fd00::1]:7000"},
		"an open service":                 {own: route("10.0.0.2", "10.0.0.1", true), peer: peer4, host: "0.0.0.0", dialed: "10.0.0.2:7000"},
		"a peer of the other family":      {own: route("10.0.0.2", "10.0.0.1", true), peer: peer6, host: "0.0.0.0", dialed: "[fd00::2]:7000"},
		"a peer beside the service":       {own: route("fd00::2", "fd00::1", true), peer: route("127.0.0.1", "127.0.1.1", true), host: "0.0.0.0", dialed: "[fd00::2]:7000"},
		"an interface":                    {listen: "ib0", own: peer4, peer: peer4, host: "10.1.0.2", dialed: "10.1.0.2:7000"},
		"an interface, in IPv6":           {listen: "eth0:7000", own: peer6, peer: peer6, host: "fd00::2", dialed: "[fd00::2]:7000"},
		"a block":                         {listen: " 10.1.0.0/16:7000-7009 ", own: peer4, peer: peer4, host: "10.1.0.2", dialed: "10.1.0.2:7000"},
		"a block of IPv6":                 {listen: "fd00::/8", own: peer4, peer: peer4, host: "fd00::2", dialed: "[fd00::2]:7000"},
		"a wide block keeps to the route": {listen: "10.0.0.0/8", own: route("10.1.0.2", "10.1.0.1", false), peer: peer4, host: "10.1.0.2", dialed: "10.1.0.2:7000"},
		"all interfaces":                  {listen: "0.0.0.0", own: route("10.0.0.2", "10.0.0.1", false), peer: peer4, host: "0.0.0.0", dialed: "10.0.0.2:7000"},
		"a mapped host":                   {advertise: "gateway", own: peer4, peer: peer4, host: "0.0.0.0", dialed: "gateway:7000"},
		"mapped ports":                    {listen: ":6999-7009", advertise: "[2001:db8::1]:16999", own: peer4, peer: peer4, host: "0.0.0.0", dialed: "[2001:db8::1]:17000"},
	} {
		spec, err := Parse(c.listen, c.advertise)
		require.NoError(t, err, name)
		s, err := spec.Resolve(c.own, interfaces)
		require.NoError(t, err, name)
		assert.Equal(t, c.host, s.Host.String(), name)
		listening := netip.AddrPortFrom(s.Host, 7000).String()
		assert.Equal(t, c.dialed, s.Advertised.Translate(listening, c.peer, false), name)
		assert.Equal(t, c.dialed+"/3/ab", s.Advertised.Translate(listening+"/3/ab", c.peer, false), name)
		assert.Equal(t, "@tutti-x", s.Advertised.Translate("@tutti-x", c.peer, false), name)
		if c.advertise != "" {
			assert.Equal(t, "127.0.0.1:7000", s.Advertised.Translate(listening, c.own, true), "%s, from behind the same mapping", name)
		}
	}
}

func TestBadAddressesSayWhatToChange(t *testing.T) {
	for settings, want := range map[[2]string]string{
		{"7000", ""}:                    "needs a colon before its port",
		{":70000", ""}:                  "has no port from 1 to 65535",
		{"eth0:", ""}:                   "has no port from 1 to 65535",
		{":7009-7000", ""}:              "rising range",
		{"[fd00::1:7000", ""}:           "lacks a ]",
		{"[fd00::1]7000", ""}:           "needs a colon after",
		{"eth0,ib0", ""}:                "more than one",
		{"eth9", ""}:                    "no interface or address eth9 to listen on; choose from lo 127.0.0.1/8, docker0",
		{"10.9.9.9", ""}:                "no interface or address 10.9.9.9",
		{"192.168.0.0/16", ""}:          "no interface or address 192.168.0.0/16",
		{"", ":7000"}:                   "has no host",
		{"", "0.0.0.0"}:                 "has no host",
		{"", "10.0.0.0/8"}:              "has no host",
		{"", "gateway:7000"}:            "the listen address has none",
		{":7000-7009", "gateway:1-3"}:   "has 3 ports, and the listen address 10",
		{":7000-7009", "gateway:65530"}: "leaves no room",
	} {
		spec, err := Parse(settings[0], settings[1])
		if err == nil {
			_, err = spec.Resolve(route("10.0.0.2", "10.0.0.1", false), interfaces)
		}
		assert.ErrorContains(t, err, want, settings)
	}
}

func TestRank0OffersAllItsAddressesAndOthersPick(t *testing.T) {
	s, err := Spec{}.ForService(false, false, interfaces)
	require.NoError(t, err)
	assert.True(t, s.Host.IsUnspecified())
	assert.Equal(t, []string{"127.0.0.1", "172.17.0.1", "10.0.0.2", "fd00::2", "10.1.0.2"}, s.Advertised.Hosts)
	assert.Equal(t, "127.0.0.1", interfaces().Likeliest(s.Advertised.Hosts)[0], "on the same host")

	other := slices.Concat(interfaces()[:2], Interfaces{{"ib0", netip.MustParsePrefix("10.1.0.3/16")}})
	assert.Equal(t, []string{"10.1.0.2", "10.0.0.2", "fd00::2", "127.0.0.1", "172.17.0.1"}, other.Likeliest(s.Advertised.Hosts))

	s, err = Spec{}.ForService(true, false, interfaces)
	require.NoError(t, err)
	assert.True(t, s.Host.IsLoopback())
}

func TestPortsAreTriedInTurn(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = taken.Close() }()
	_, inUse := net.Listen("tcp", taken.Addr().String())

	var tried []uint16
	listen := func(port uint16) error {
		tried = append(tried, port)
		if port < 7002 {
			return inUse
		}
		return nil
	}
	require.NoError(t, Ports{7000, 7009}.Try(listen))
	assert.Equal(t, []uint16{7000, 7001, 7002}, tried)
	for last, want := range map[uint16]string{7000: "port 7000 is in use", 7001: "ports 7000 to 7001 are in use"} {
		err = Ports{7000, last}.Try(listen)
		require.ErrorIs(t, err, ErrBusy, strconv.Itoa(int(last)))
		require.ErrorContains(t, err, want)
	}
}

func TestAServiceTakesASolePortOnlyIfItIsShared(t *testing.T) {
	spec, err := Parse(":7000", "")
	require.NoError(t, err)
	for shared, want := range map[bool]Ports{false: {}, true: {7000, 7000}} {
		s, err := spec.ForService(false, shared, interfaces)
		require.NoError(t, err)
		assert.Equal(t, want, s.Ports)
	}
}
