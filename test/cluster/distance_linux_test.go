package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhatCrossesBetweenHostsIsEncryptedByDefault(t *testing.T) {
	t.Parallel()
	// nftables counts the packets that start as a TLS record of data does.
	const record = "@ih,0,24 0x170303"
	for env, encrypted := range map[string]bool{"": true, "TUTTI_TLS=0": false} {
		c := newCluster(t, 2)
		c.node(2).filter(`tcp sport 7300 `+record+` counter comment "control"`, `tcp sport != 7300 `+record+` counter comment "links"`)
		c.startByHand(interleaved(2, 2), "%s %s probe -bytes 4096", viaNode1, env).succeeds()
		rules := c.node(2).runAsRoot("nft list ruleset")
		assert.NotContains(t, rules, `packets 0 bytes 0 comment "control"`, env)
		assert.Equal(t, !encrypted, strings.Contains(rules, `packets 0 bytes 0 comment "links"`), env)
	}
}

// linkPorts returns the two ports of each of a host's connections to another, but for those with the bootstrap service.
func (h *host) linkPorts(to *host) (ports []string) {
	for _, line := range lines(h.run("ss --no-header --tcp --numeric state established dst %s and not sport :7300 and not dport :7300", to.ip4)) {
		fields := strings.Fields(line)
		ports = append(ports, fields[2][strings.LastIndex(fields[2], ":")+1:]+" "+fields[3][strings.LastIndex(fields[3], ":")+1:])
	}
	return ports
}

func TestTheLossOfOneOfSeveralConnectionsNamesThePeer(t *testing.T) {
	t.Parallel()
	for _, verdict := range []string{"reject with tcp reset", "drop"} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2)
			c.throttle("200mbit")
			j := c.startByHand(placement{1, 2}, "%s TUTTI_SILENCE=3s TUTTI_LISTEN=:7000-7001 probe -stream", viaNode1)
			j.awaitReports()
			var ports []string
			eventually(t, "a second connection", func() bool {
				ports = c.node(2).linkPorts(c.node(1))
				return len(ports) > 1
			})
			for _, pair := range ports {
				assert.Regexp(t, `\b700[01]\b`, pair, "it keeps to the ports")
			}
			local, remote, _ := strings.Cut(ports[1], " ")
			c.node(2).filter(fmt.Sprintf("tcp dport %s tcp sport %s %s", local, remote, verdict))
			for rank, p := range j.ranks {
				assert.Regexp(t, fmt.Sprintf("lost a peer.*rank %d", 1-rank), p.fails())
			}
		})
	}
}

func TestDistantHostsGetRightResultsAndAlgorithmsForTheirDelay(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.delay(2 * time.Millisecond)
	for _, where := range []placement{interleaved(3, 1), {1, 2, 2, 3, 1}} {
		for _, flags := range []string{"", "-bfloat16"} {
			j := c.startByHand(where, "%s TUTTI_LOG=debug probe -bytes %d %s", viaNode1, bulkBytes/2, flags)
			j.succeeds()
			assert.Contains(t, j.ranks[len(where)-1].stderr.String(), `"far": true`)
		}
	}
}
