package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCutLinkNamesBothRanks(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"tcp", "mux"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3)
			j := c.startByHand(blocks(1, 1, 1), "%s TUTTI_TRANSPORT=%s TUTTI_SILENCE=2s probe -until /never", viaNode1, transport)
			j.awaitReports()
			cut(c.node(2), c.node(3))
			for _, rank := range j.ranks {
				assert.Regexp(t, `rank 1\b.*rank 2\b|rank 2\b.*rank 1\b|ranks 1 and 2\b`, rank.fails())
			}
			t.Log(j.ranks[0].stderr.String())
		})
	}
}

func TestCutOffHostIsNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	j := c.startByHand(blocks(1, 1, 1), "%s TUTTI_SILENCE=2s probe -until /never", viaNode1)
	j.awaitReports()
	c.node(3).unplug()
	for _, rank := range j.ranks[:2] {
		assert.Regexp(t, `rank 2\b.*silent`, rank.fails())
	}
	assert.Contains(t, j.ranks[2].fails(), "silent")
}

func TestMuxNeedsOnePortAHost(t *testing.T) {
	c, env := newServedCluster(t, 4)
	env += " TUTTI_TRANSPORT=shm,mux TUTTI_LISTEN=:7000"
	for _, h := range c.hosts[1:] {
		h.allowOnlyPorts(7000)
	}
	j := c.startByHand(blocks(0, 3, 2, 2), "%s TUTTI_JOB=held probe -until %s", env, c.file("stop"))
	j.awaitReports()
	for _, h := range c.hosts[1:] {
		assert.Equal(t, []int{7000}, h.openPorts(), h.name)
	}
	c.touch(c.file("stop"))
	j.succeeds()

	c.startByHand(blocks(0, 3, 2, 2), "%s TUTTI_JOB=bulk probe -bytes %d", env, 4*mebibyte).succeeds()
	assert.Less(t, c.node(1).received(), mebibyte, "the data should not have been relayed")
}

func TestMuxConnectsInTheDirectionThatWorks(t *testing.T) {
	c, env := newServedCluster(t, 3)
	c.node(2).allowOnlyPorts()
	for job, where := range map[string]placement{"low": {2, 2, 3, 3}, "high": {3, 3, 2, 2}} {
		c.startByHand(where, "%s TUTTI_JOB=%s TUTTI_TRANSPORT=shm,mux probe -bytes %d", env, job, 4*mebibyte).succeeds()
	}
	assert.Less(t, c.node(1).received(), mebibyte, "the data should not have been relayed")
}

func TestMuxRelaysBetweenHostsThatCannotConnect(t *testing.T) {
	c, env := newServedCluster(t, 3)
	cut(c.node(2), c.node(3))
	c.startByHand(blocks(0, 2, 2), "%s TUTTI_JOB=relayed TUTTI_TRANSPORT=shm,mux probe -bytes %d", env, 4*mebibyte).succeeds()
	assert.Greater(t, c.node(1).received(), 2*4*mebibyte)
}

func TestTCPFailsBetweenHostsThatCannotConnect(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	cut(c.node(2), c.node(3))
	j := c.startByHand(blocks(1, 1, 1), "%s TUTTI_TRANSPORT=tcp TUTTI_SILENCE=2s probe", viaNode1)
	var errors []string
	for _, rank := range j.ranks[1:] {
		errors = append(errors, rank.fails())
		assert.Empty(t, rank.stdout.String())
	}
	assert.Regexp(t, `rank 2\b`, errors[0])
	assert.Regexp(t, `rank 1\b`, errors[1])
	t.Log(strings.Join(errors, ""))
}
