package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

// filter adds nftables rules for what arrives from other hosts.
func (h *host) filter(rules ...string) {
	h.t.Helper()
	h.nft("filter hook input", append([]string{"iif lo accept"}, rules...)...)
}

func (h *host) nft(hook string, rules ...string) {
	h.t.Helper()
	h.runAsRoot("nft %s", quote(fmt.Sprintf("table inet t%d { chain c { type %s priority 0; %s; }; }", lastDevice.Add(1), hook, strings.Join(rules, "; "))))
}

// allowOnlyPorts drops other connections without an answer, as most firewalls do.
func (h *host) allowOnlyPorts(ports ...int) {
	h.t.Helper()
	rules := []string{"ct state established,related accept", "meta l4proto ipv6-icmp accept"}
	for _, port := range ports {
		rules = append(rules, fmt.Sprintf("tcp dport %d accept", port))
	}
	h.filter(append(rules, "drop")...)
}

// cut drops every packet between two hosts.
func cut(a, b *host) {
	a.t.Helper()
	a.filter("ip saddr "+b.ip4+" drop", "ip6 saddr "+b.ip6+" drop")
	b.filter("ip saddr "+a.ip4+" drop", "ip6 saddr "+a.ip6+" drop")
}

// unplug drops every packet to and from h, which cannot tell.
func (h *host) unplug() {
	runOutside(h.t, "ip link set %s nomaster", h.port)
	h.unplugged = true
}

// openPorts returns the TCP ports that listen beyond loopback.
func (h *host) openPorts() (ports []int) {
	h.t.Helper()
	for _, line := range lines(h.run("ss --no-header --listening --tcp --numeric not src 127.0.0.0/8 and not src [::1]")) {
		address := strings.Fields(line)[3]
		ports = append(ports, h.number(address[strings.LastIndex(address, ":")+1:]))
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// sent is the kernel's count of bytes. It includes acknowledgements and the Ethernet, IP and TCP headers,
// but a veth carries packets of up to 64 KiB, so they come to about 0.2%, not a real wire's 5%.
func (h *host) sent(device string) int {
	h.t.Helper()
	return h.number(h.run("cat /sys/class/net/%s/statistics/tx_bytes", device))
}

func (h *host) received() int {
	h.t.Helper()
	return h.number(h.run("cat /sys/class/net/eth0/statistics/rx_bytes"))
}

func (h *host) number(text string) int {
	h.t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	require.NoError(h.t, err)
	return n
}

// throttle holds each host's link to rate, in each direction.
func (c *cluster) throttle(rate string) {
	const queue = "tc qdisc add dev %s root tbf rate %s burst 32kb latency 100ms"
	for _, h := range c.hosts {
		h.runAsRoot(queue, "eth0", rate)
		runOutside(c.t, queue, h.port, rate)
	}
}
