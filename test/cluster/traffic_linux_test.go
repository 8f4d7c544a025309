package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

const bulkBytes = 16 * mebibyte

// bytesBetweenHosts counts all that the hosts send during a job of one large allreduce, its start and end included.
func (c *cluster) bytesBetweenHosts(where placement, env, flags string) (total int) {
	c.t.Helper()
	for _, h := range c.hosts {
		total -= h.sent("eth0")
	}
	c.startByHand(where, "%s %s probe -bytes %d %s", viaNode1, env, bulkBytes, flags).succeeds()
	for _, h := range c.hosts {
		total += h.sent("eth0")
	}
	return total
}

func TestAllReduceSendsLittleBetweenHosts(t *testing.T) {
	t.Parallel()
	const hosts = 4
	const least = 2 * (hosts - 1) * bulkBytes
	c := newCluster(t, hosts)
	for _, test := range []struct {
		name  string
		where placement
	}{
		{"block", blocks(4, 4, 4, 4)},
		{"interleaved", interleaved(hosts, 4)},
		{"uneven", placement{1, 2, 2, 3, 1, 2, 4, 2, 3, 2, 1}},
	} {
		sent := c.bytesBetweenHosts(test.where, "", "")
		t.Logf("%s: %d bytes, %.4f times the least possible", test.name, sent, float64(sent)/least)
		assert.GreaterOrEqual(t, sent, least, test.name)
		assert.LessOrEqual(t, float64(sent), 1.05*least, test.name)
	}

	narrow := c.bytesBetweenHosts(placement{1, 2, 2, 3, 1, 2, 4, 2, 3, 2, 1}, "", "-bfloat16")
	assert.InEpsilon(t, least/2, narrow, 0.1, "as bfloat16")

	flat := c.bytesBetweenHosts(blocks(4, 4, 4, 4), "", "-algo ring")
	t.Logf("block, by a flat ring: %.4f times", float64(flat)/least)
	assert.Greater(t, float64(flat), 1.1*least, "even the best placement for a flat ring should miss the bound")
}

func TestCompressionSavesBytes(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		transport string
		hosts     int
	}{{"tcp", 2}, {"tcp", 4}, {"mux", 2}} {
		t.Run(fmt.Sprintf("%s/%d_hosts", test.transport, test.hosts), func(t *testing.T) {
			t.Parallel()
			c, where, env := newCluster(t, test.hosts), interleaved(test.hosts, 1), "TUTTI_TRANSPORT="+test.transport
			plain := c.bytesBetweenHosts(where, env, "-data sparse")
			for data, most := range map[string]float64{"sparse": 1.0 / 3, "random": 1.01, "noise": 1.01} {
				ratio := float64(c.bytesBetweenHosts(where, env+" TUTTI_COMPRESS=1", "-data "+data)) / float64(plain)
				t.Logf("%s: %.4f times the bytes", data, ratio)
				assert.Less(t, ratio, most, data)
			}
		})
	}
}
