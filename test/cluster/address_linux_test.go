package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestInterfaceIsPickedWithNoFlag(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.startByHand(blocks(2, 2, 1), "%s probe", viaNode1).succeeds()
	c.startByHand(interleaved(3, 2), "%s TUTTI_ADDR=10.77.0.1:7300 probe", secret).succeeds()
	c.startByHand(blocks(2, 2, 1), "TUTTI_ID_FILE=%s probe", c.file("id")).succeeds()
}

func TestIPv6Only(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.dropIPv4()
	c.startByHand(blocks(2, 2, 1), "%s probe", viaNode1).succeeds()
	c.startByHand(blocks(2, 2, 1), "%s TUTTI_ADDR=[fd77::1]:7300 TUTTI_TRANSPORT=mux probe", secret).succeeds()
	c.startByHand(blocks(2, 2, 1), "TUTTI_ID_FILE=%s probe", c.file("id")).succeeds()
}

func TestMixOfIPv4AndIPv6(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.node(3).write("/etc/hosts", "127.0.0.1 localhost\n127.0.1.1 node3\nfd77::1 node1\n")
	c.startByHand(blocks(2, 2, 2), "%s probe", viaNode1).succeeds()

	// Now each of two hosts has only one kind, and only the host between them has both.
	c.node(2).runAsRoot("ip -6 address flush dev eth0")
	c.node(3).runAsRoot("ip -4 address flush dev eth0")
	c.startByHand(placement{1, 2}, "%s probe", viaNode1).succeeds()
	c.startByHand(placement{1, 3}, "%s probe", viaNode1).succeeds()
	c.startByHand(blocks(1, 1, 1), "%s TUTTI_TRANSPORT=mux probe", viaNode1).succeeds()
}

func TestChosenInterfaceCarriesTheTraffic(t *testing.T) {
	t.Parallel()
	for name, listen := range map[string]string{"name": "fast0", "CIDR": "10.88.0.0/16", "ports": "fast0:7000-7003"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, fast := newCluster(t, 2), newBridge(t)
			for i, h := range c.hosts {
				h.plug(fast, "fast0", fmt.Sprintf("10.88.0.%d/24", i+1))
			}
			c.startByHand(blocks(2, 2), "%s TUTTI_LISTEN=%s probe -bytes %d", viaNode1, listen, 4*mebibyte).succeeds()
			for _, h := range c.hosts {
				assert.Greater(t, h.sent("fast0"), 4*mebibyte, h.name)
				assert.Less(t, h.sent("eth0"), mebibyte/4, h.name)
			}
		})
	}
}

// behindNAT returns a container of h, as with docker run --publish 9000-9001:7000-7001.
// Every such container has the same address.
func (h *host) behindNAT() *host {
	guest := newHost(h.t, "guest-"+h.name)
	guest.write("/etc/hosts", "127.0.0.1 localhost\n172.17.0.2 "+guest.name+"\n")
	runOutside(h.t, "ip link add nat0 netns %d type veth peer name eth0 netns %d", h.pid, guest.pid)
	h.runAsRoot("ip link set nat0 up master docker0; sysctl net.ipv4.ip_forward=1")
	guest.runAsRoot("ip address add 172.17.0.2/16 dev eth0; ip link set eth0 up; ip route add default via 172.17.0.1")
	h.nft("nat hook prerouting",
		"iif eth0 tcp dport 9000 dnat ip to 172.17.0.2:7000", "iif eth0 tcp dport 9001 dnat ip to 172.17.0.2:7001")
	h.nft("nat hook postrouting", "oif eth0 masquerade")
	return guest
}

func TestPortMapping(t *testing.T) {
	t.Parallel()
	for transport, ports := range map[string]string{"tcp": "7000-7001", "mux": "7000"} {
		t.Run(transport, func(t *testing.T) {
			c, _ := newServedCluster(t, 3)
			j := &job{t: t, size: 4}
			for _, h := range c.hosts[1:] {
				guest := h.behindNAT()
				for range 2 {
					j.add(guest, "%s TUTTI_SERVICE=10.77.0.1:7300 TUTTI_JOB=mapped TUTTI_TRANSPORT=shm,%s TUTTI_LISTEN=:%s TUTTI_ADVERTISE=%s:9000 probe -bytes %d",
						secret, transport, ports, h.ip4, 4*mebibyte)
				}
			}
			j.succeeds()
			assert.Less(t, c.node(1).received(), mebibyte, "the data should not have been relayed")
		})
	}
}

func TestContainersThatShareANameButNotMemory(t *testing.T) {
	t.Parallel()
	c := newContainers(t, 2)
	j := &job{t: t, size: 4}
	for _, h := range c.hosts {
		h.name = "twin"
		h.runAsRoot("hostname twin; echo 127.0.1.1 twin >>/etc/hosts")
		for range 2 {
			j.add(h, "%s TUTTI_ADDR=10.77.0.1:7300 probe -bytes %d", secret, 4*mebibyte)
		}
	}
	j.succeeds()
	for _, h := range c.hosts {
		assert.Greater(t, h.sent("eth0"), 4*mebibyte)
		assert.Less(t, h.sent("lo"), mebibyte, "the ranks of one container should have shared memory")
	}
}

// As in one Kubernetes pod: a process ID or a path means nothing in the other container.
func TestContainersThatShareANetwork(t *testing.T) {
	t.Parallel()
	h := newCluster(t, 1).node(1)
	j := &job{t: t, size: 3}
	for range j.size {
		j.add(h.container(), "%s probe -bytes %d", viaNode1, 16*mebibyte)
	}
	j.succeeds()
}
