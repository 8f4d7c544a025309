package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A cluster is hosts node1, node2 and so on, at 10.77.0.N and fd77::N, with the usual pitfalls: a host's own name
// resolves to loopback, as on Debian, and its first interface has an address that every host has, as with Docker.
type cluster struct {
	t      testing.TB
	hosts  []*host
	bridge string
	shared string // a directory that all hosts see
	ipv6   bool   // whether names resolve to IPv6 addresses
}

var lastDevice atomic.Int64

// newCluster gives each host a boot ID of its own, so that it passes for another machine.
func newCluster(t testing.TB, size int) *cluster {
	c := newContainers(t, size)
	for _, h := range c.hosts {
		h.runAsRoot("cd /proc/sys/kernel/random; cat uuid >/run/boot_id; mount --bind /run/boot_id boot_id")
	}
	return c
}

// newContainers returns hosts that can tell that they share a kernel.
func newContainers(t testing.TB, size int) *cluster {
	bridge := newBridge(t)
	c := &cluster{t: t, bridge: bridge, shared: filepath.Join(sharedDisk, bridge)}
	require.NoError(t, os.Mkdir(c.shared, 0o755))
	require.NoError(t, os.Chown(c.shared, userID, userID))
	for n := 1; n <= size; n++ {
		h := newHost(t, fmt.Sprint("node", n))
		h.ip4, h.ip6 = fmt.Sprint("10.77.0.", n), fmt.Sprint("fd77::", n)
		// A bridge is running only while it has a port.
		h.runAsRoot(`ip -batch - <<-END
			link add docker0 up type bridge
			address add 172.17.0.1/16 dev docker0
			link add guest0 up master docker0 type veth peer name guest1
			link set guest1 up
			END`)
		h.port = h.plug(bridge, "eth0", h.ip4+"/24")
		h.runAsRoot("ip address add %s/64 dev eth0 nodad; ip route add default via 10.77.0.254", h.ip6)
		c.hosts = append(c.hosts, h)
	}
	c.writeHostsFiles()
	return c
}

func newBridge(t testing.TB) string {
	name := fmt.Sprint("bridge", lastDevice.Add(1))
	// Snooping can lose the first neighbour solicitations of IPv6.
	runOutside(t, "ip link add %s up type bridge mcast_snooping 0", name)
	t.Cleanup(func() { runOutside(t, "ip link delete %s", name) })
	return name
}

// plug joins a new interface to a bridge, and returns the bridge's port.
func (h *host) plug(bridge, device, address string) string {
	port := fmt.Sprint("port", lastDevice.Add(1))
	runOutside(h.t, "ip link add %s up master %s type veth peer name %s netns %d", port, bridge, device, h.pid)
	h.runAsRoot("ip address add %s dev %s; ip link set %[2]s up", address, device)
	// The kernel can take a second to notice the carrier.
	eventually(h.t, port, func() bool {
		return strings.Contains(runOutside(h.t, "bridge link show dev %s", port), "state forwarding")
	})
	return port
}

// runOutside runs a command where the bridges are.
func runOutside(t testing.TB, format string, args ...any) string {
	t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
	require.NoError(t, err, "%s: %s", words, out)
	return string(out)
}

func (c *cluster) writeHostsFiles() {
	for _, h := range c.hosts {
		text := "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " + h.name + "\n"
		for _, other := range c.hosts {
			switch {
			case other == h:
			case c.ipv6:
				text += other.ip6 + " " + other.name + "\n"
			default:
				text += other.ip4 + " " + other.name + "\n"
			}
		}
		h.write("/etc/hosts", text)
	}
}

// dropIPv4 leaves the hosts only IPv6 to reach each other by.
func (c *cluster) dropIPv4() {
	c.ipv6 = true
	c.writeHostsFiles()
	for _, h := range c.hosts {
		h.runAsRoot("ip -4 address flush dev eth0")
	}
}

func (c *cluster) node(n int) *host { return c.hosts[n-1] }

// file returns a path on the shared disk.
func (c *cluster) file(name string) string { return filepath.Join(c.shared, name) }

func (c *cluster) touch(path string) { require.NoError(c.t, os.WriteFile(path, nil, 0o644)) }

// The other tests would prove little on hosts that lacked these pitfalls.
func TestHostsAreIsolatedAndHaveTheUsualPitfalls(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	one, two := c.node(1), c.node(2)
	assert.Equal(t, "node2\n", two.run("hostname"))
	assert.Equal(t, "127.0.1.1\n", two.run("hostname -i"))
	assert.Equal(t, []string{"172.17.0.1", "10.77.0.2", "fd77::2"}, strings.Fields(two.run("hostname -I")))
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	assert.NotEqual(t, one.run(bootID), two.run(bootID))

	before := two.leftovers()
	one.start("touch /tmp/mine %s; echo started; exec sleep 600", c.file("ours")).await("started", 1)
	assert.Contains(t, one.leftovers(), "/tmp/mine")
	assert.Regexp(t, `\d+ sleep 600`, one.leftovers())
	assert.Equal(t, before, two.leftovers())
	assert.Equal(t, "ours\n", two.run("ls %s", c.shared))
}
