package launch

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/jobenv"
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
