package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Open MPI is told not to bind ranks, because it refuses to if they outnumber the machine's cores.

func mpiexec() string { return filepath.Join(*installed, "mpich/bin/mpiexec") }
func mpirun() string  { return filepath.Join(*installed, "openmpi/bin/mpirun") }

func TestMPICHNeedsNothing(t *testing.T) {
	c := newSSHCluster(t, 3)
	t.Log("MPICH", c.node(1).run("%s --version | awk '/Version:/ {print $2}'", mpiexec()))
	c.node(1).start("%s -hosts node1:2,node2:2,node3:1 -n 5 %s", mpiexec(), probe).ran(blocks(2, 2, 1))
	c.node(1).start("%s -hosts node2,node3 -n 4 %s", mpiexec(), probe).ran(placement{2, 3, 2, 3})
	c.node(1).start("%s -n 4 %s", mpiexec(), probe).ran(blocks(4))
}

func TestMPICHReportsARankThatFails(t *testing.T) {
	c := newSSHCluster(t, 2)
	assert.Equal(t, 3, c.node(1).start("%s -hosts node2 -n 1 %s -fail 0", mpiexec(), probe).wait())
	launcher := c.node(1).start("%s -hosts node1:2,node2:2 -n 4 %s -fail 2", mpiexec(), probe)
	launcher.fails()
	assert.Contains(t, launcher.stdout.String(), reported+`2,"Size":4,`)
}

func TestOpenMPIWithIDFile(t *testing.T) {
	c := newSSHCluster(t, 3)
	t.Log(lines(c.node(1).run("%s --version", mpirun()))[0])
	id := c.file("id")
	earlier := c.node(2).start("TUTTI_RANK=0 TUTTI_SIZE=5 TUTTI_ID_FILE=%s probe", id)
	eventually(t, "a file to go stale", func() bool {
		_, err := os.Stat(id)
		return err == nil
	})
	earlier.signal(os.Kill)
	earlier.wait()
	require.FileExists(t, id)

	c.node(1).start("%s --host node1:2,node2:2,node3:1 --bind-to none -x TUTTI_ID_FILE=%s %s", mpirun(), id, probe).ran(blocks(2, 2, 1))
	assert.NoFileExists(t, id)
}

func TestOpenMPIWithAddr(t *testing.T) {
	c := newSSHCluster(t, 3)
	c.node(1).start("%s %s --host node1:2,node2:2,node3:2 --map-by node --bind-to none -x TUTTI_ADDR -x TUTTI_SECRET %s",
		viaNode1, mpirun(), probe).ran(interleaved(3, 2))
}

func TestOpenMPIWithoutRendezvousSaysWhatToSet(t *testing.T) {
	c := newSSHCluster(t, 2)
	launcher := c.node(1).start("%s --host node1:2,node2:2 --bind-to none %s", mpirun(), probe)
	stderr := launcher.fails()
	assert.Contains(t, stderr, "TUTTI_ADDR")
	assert.Contains(t, stderr, "TUTTI_ID_FILE")
	assert.Empty(t, launcher.stdout.String())
}

func TestOpenMPIOnOneHostNeedsNothing(t *testing.T) {
	c := newSSHCluster(t, 2)
	c.node(1).start("%s --oversubscribe -n 4 %s", mpirun(), probe).ran(blocks(4))
	c.node(1).start("RANK=0 WORLD_SIZE=4 %s --oversubscribe -n 4 %s", mpirun(), probe).ran(blocks(4)) // as in a PyTorchJob's pod
	c.node(1).start("%s --host node2:3 --bind-to none %s", mpirun(), probe).ran(blocks(0, 3))
}
