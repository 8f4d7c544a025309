package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// startService runs tutti bootstrap on node1, and returns the variables that lead to it.
func (c *cluster) startService() (env string) {
	c.node(1).start("%s tutti bootstrap --listen :7300", secret)
	eventually(c.t, "tutti bootstrap", func() bool { return slices.Contains(c.node(1).openPorts(), 7300) })
	return secret + " TUTTI_SERVICE=node1:7300"
}

func newServedCluster(t *testing.T, size int) (c *cluster, env string) {
	t.Parallel()
	c = newCluster(t, size)
	return c, c.startService()
}

func TestBootstrapServesSeveralJobsAtOnce(t *testing.T) {
	c, env := newServedCluster(t, 3)
	id := strings.TrimSpace(c.node(2).run("%s tutti bootstrap new node1:7300", secret))
	stop := c.file("stop")
	jobs := []*job{
		c.startByHand(blocks(0, 2, 2), "%s TUTTI_JOB=first probe -until %s", env, stop),
		c.startByHand(placement{3, 2, 3, 2}, "%s TUTTI_JOB=second probe -until %s", env, stop),
		c.startByHand(blocks(1, 1, 1), "%s TUTTI_JOB=third probe -until %s", env, stop),
		c.startByHand(blocks(0, 1, 2), "TUTTI_ID=%s probe -until %s", id, stop),
	}
	for _, j := range jobs {
		j.awaitReports()
	}

	// One job's failure is nothing to the others.
	failing := c.startByHand(blocks(0, 1, 1), "%s TUTTI_JOB=failing probe -fail 1", env)
	assert.Equal(t, 3, failing.ranks[1].wait())
	assert.Contains(t, failing.ranks[0].fails(), "rank 1")
	c.touch(stop)
	for _, j := range jobs {
		j.succeeds()
	}

	// A job that has ended is forgotten, so its name is free for one of another size.
	c.startByHand(blocks(0, 1, 1), "%s TUTTI_JOB=first probe", env).succeeds()
}

func TestBootstrapRefusesAnotherSecret(t *testing.T) {
	c, env := newServedCluster(t, 3)
	j := c.startByHand(blocks(0, 1, 1), "%s TUTTI_SECRET=not-the-one-that-the-service-has TUTTI_JOB=stranger probe", env)
	for _, rank := range j.ranks {
		assert.Regexp(t, `(?i)secret`, rank.fails())
		assert.Empty(t, rank.stdout.String())
	}
}
