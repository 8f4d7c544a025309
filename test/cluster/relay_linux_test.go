package cluster

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheRankThatRelaysStaysForTheOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	cut(c.node(2), c.node(3))
	c.startByHand(blocks(1, 1, 1), "%s TUTTI_TRANSPORT=mux probe -leave", viaNode1).succeeds()
}

func TestCloseReturnsWhenABusyRelayIsCutOff(t *testing.T) {
	c, env := newServedCluster(t, 4)
	for _, h := range c.hosts[1:] {
		h.allowOnlyPorts()
	}
	c.throttle("10mbit")
	j := c.startByHand(blocks(0, 1, 1, 1), "%s TUTTI_JOB=x TUTTI_TRANSPORT=mux TUTTI_SILENCE=5s probe -stream", env)
	j.awaitReports()
	eventually(t, "the relay to be busy", func() bool { return c.node(1).received() > mebibyte })
	c.node(2).unplug()
	for _, rank := range j.ranks {
		assert.Contains(t, rank.fails(), "silent")
	}
}

func TestTheEndOfTheRelayIsNamed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	service := c.node(1).start("%s tutti bootstrap --listen node1:7300", secret)
	cut(c.node(2), c.node(3))
	j := c.startByHand(blocks(0, 1, 1), "%s TUTTI_SERVICE=node1:7300 TUTTI_JOB=x TUTTI_TRANSPORT=mux probe -until /never", secret)
	j.awaitReports()
	service.signal(syscall.SIGTERM)
	assert.Contains(t, j.ranks[0].fails()+j.ranks[1].fails(), "the bootstrap service, which relayed their link, is gone")
}

func TestMuxRelaysPastSomethingThatAcceptsAndSaysNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	mute := c.node(3).start("%s tutti bootstrap --listen :7000", secret)
	mute.await("TUTTI_SERVICE", 1)
	mute.signal(syscall.SIGSTOP)
	c.startByHand(blocks(1, 1), "%s TUTTI_TRANSPORT=mux TUTTI_LISTEN=:7000 TUTTI_ADVERTISE=node3 probe", viaNode1).succeeds()
}

func TestTheServiceInRank0TakesTheOnePortThatIsOpen(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	for _, h := range c.hosts {
		h.allowOnlyPorts(7000)
	}
	const env = "TUTTI_TRANSPORT=shm,mux TUTTI_LISTEN=:7000"
	c.startByHand(blocks(2, 2), "%s TUTTI_ID_FILE=%s probe", env, c.file("id")).succeeds()
	c.startByHand(blocks(2, 2), "%s %s SLURM_PROCID=$TUTTI_RANK TUTTI_RANK= TUTTI_SIZE= SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=5 SLURM_STEP_NODELIST=node1,node2 probe",
		env, secret).succeeds()
}
