package cluster

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newSlurm returns three nodes. Each test has its own, so that a job that hangs holds up no other.
func newSlurm(t *testing.T) *cluster {
	t.Parallel()
	c := newCluster(t, 3)
	c.startSlurm()
	return c
}

func TestSlurmSeveralNodes(t *testing.T) {
	c := newSlurm(t)
	t.Log(c.node(1).run("srun --version"))
	c.node(1).start("%s srun -N 3 --ntasks-per-node 2 probe", secret).ran(blocks(2, 2, 2))
	c.node(1).start("%s srun -N 3 --ntasks-per-node 2 --distribution cyclic probe", secret).ran(interleaved(3, 2))
	c.node(1).start("%s srun --nodelist 'node[2-3]' --ntasks-per-node 2 probe", secret).ran(placement{2, 2, 3, 3})
}

func TestSlurmNodesWhoseNamesDoNotResolve(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.startSlurmWith("alias-")
	c.node(2).start("%s srun -N 2 --ntasks-per-node 2 probe", secret).ran(blocks(2, 2))
}

func TestSlurmWithoutSecretSaysWhatToSet(t *testing.T) {
	c := newSlurm(t)
	srun := c.node(1).start("srun -N 2 --ntasks-per-node 2 probe")
	assert.Contains(t, srun.fails(), "TUTTI_SECRET")
	assert.Empty(t, srun.stdout.String())
}

func TestSlurmOneNodeNeedsNothing(t *testing.T) {
	c := newSlurm(t)
	c.node(1).start("srun --nodelist node2 -N 1 -n 4 probe").ran(blocks(0, 4))
}

func TestSlurmPMI2NeedsNothing(t *testing.T) {
	c := newSlurm(t)
	c.node(1).start("srun --mpi=pmi2 -N 3 --ntasks-per-node 2 probe").ran(blocks(2, 2, 2))
}

func TestSlurmScriptOfTwoPrograms(t *testing.T) {
	c := newSlurm(t)
	c.node(1).start("%s srun -N 2 --ntasks-per-node 2 sh -c 'probe >/dev/null && probe'", secret).ran(blocks(2, 2))
}

func TestSlurmTwoStepsAtOnce(t *testing.T) {
	runTwoSteps(newSlurm(t), secret)
}

// The steps need no TUTTI_JOB, since Slurm names them.
func TestSlurmTwoStepsShareAService(t *testing.T) {
	c := newSlurm(t)
	runTwoSteps(c, c.startService())
}

func runTwoSteps(c *cluster, env string) {
	// Both have rank 0 on node1, and neither ends until both have formed.
	c.node(1).write("/tmp/steps.sh", `
		srun --overlap -n 6 probe -until $1 & first=$!
		srun --overlap -n 3 --ntasks-per-node 1 probe -until $1 >&2
		wait $first`)
	salloc := c.node(1).start("%s salloc --quiet -N 3 --ntasks-per-node 2 sh -e /tmp/steps.sh %s", env, c.file("stop"))
	salloc.await(reported, 6+3)
	c.touch(c.file("stop"))
	salloc.ran(blocks(2, 2, 2))
	requireJob(c.t, salloc.stderr.String(), blocks(1, 1, 1).names())
}

func TestSlurmAJobGrowsByAnotherAfterItsFirstNodeHasGone(t *testing.T) {
	c := newSlurm(t)
	env := secret + " TUTTI_JOIN_ADDR='node[1-2]:7001'"
	first := c.node(1).start("%s srun --nodelist 'node[1-2]' --ntasks-per-node 1 --no-kill --kill-on-bad-exit=0 probe -regrow 3", env)
	second := c.node(1).start("%s TUTTI_JOIN=1 srun --nodelist node3 -n 2 probe -regrow 3", env)
	assert.Contains(t, first.fails(), "task 0: Exited with exit code 3")
	requireJob(t, first.stdout.String()+second.succeeds(), placement{2, 3, 3}.names())
}

func TestSlurmBatchScript(t *testing.T) {
	c := newSlurm(t)
	c.node(1).write("/tmp/job.sh", `#!/bin/sh -e
#SBATCH --nodes 3 --ntasks-per-node 2
probe >alone
srun --kill-on-bad-exit probe >step
`)
	c.node(1).start("%s sbatch --wait --chdir %s /tmp/job.sh || { cat %[2]s/slurm-*.out; false; }", secret, c.shared).succeeds()
	for name, where := range map[string]placement{"alone": blocks(1), "step": blocks(2, 2, 2)} {
		output, err := os.ReadFile(c.file(name))
		require.NoError(t, err)
		requireJob(t, string(output), where.names())
	}
}

// Slurm's variables stay set under the inner launcher, and describe another job.
func TestSlurmAroundOtherLaunchers(t *testing.T) {
	c := newSlurm(t)
	c.node(1).start("salloc -N 3 --ntasks-per-node 2 %s -n 6 probe", mpiexec()).ran(blocks(2, 2, 2))
	c.node(1).start("srun --nodelist node2 -n 1 tutti run -n 3 probe").ran(blocks(0, 3))
	c.node(1).start("srun --nodelist node2 -n 1 tutti run -n 1 %s -launcher fork -hosts localhost -n 3 probe", mpiexec()).ran(blocks(0, 3))
	c.node(1).start("tutti run -n 1 srun --mpi=pmi2 -N 3 --ntasks-per-node 2 probe").ran(blocks(2, 2, 2))
	assert.Regexp(t, "RANK=0 and WORLD_SIZE=2, but SLURM_PROCID=", c.node(1).start("RANK=0 WORLD_SIZE=2 srun -N 1 -n 3 probe").fails())
}
