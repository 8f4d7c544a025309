package cluster

import (
	"fmt"
	"regexp"
	"slices"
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

type connection struct {
	local, remote string // ports
	received      int
}

// connections returns those of a host with another, but for those with the bootstrap service.
func (h *host) connections(to *host) (found []connection) {
	listing := h.run("ss --no-header --oneline --info --tcp --numeric state established dst %s and not sport :7300 and not dport :7300", to.ip4)
	for _, match := range regexp.MustCompile(`:(\d+) +\S+:(\d+).* bytes_received:(\d+)`).FindAllStringSubmatch(listing, -1) {
		found = append(found, connection{match[1], match[2], h.number(match[3])})
	}
	return found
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
			var all []connection
			eventually(t, "a second connection", func() bool {
				all = c.node(2).connections(c.node(1))
				return len(all) > 1
			})
			for _, one := range all {
				assert.Regexp(t, `\b700[01]\b`, one.local+" "+one.remote, "it keeps to the ports")
			}
			// The others may be idle, since they do not pay on this line.
			first := slices.MaxFunc(all, func(a, b connection) int { return a.received - b.received })
			c.node(2).filter(fmt.Sprintf("tcp dport %s tcp sport %s %s", first.local, first.remote, verdict))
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
