package cluster

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

var torchrun = flag.String("torchrun", "", "also test this torchrun, in the bin directory of its environment")

const (
	staticRendezvous = "--master-addr node1 --master-port 29500"
	c10dRendezvous   = "--rdzv-backend c10d --rdzv-endpoint node1:29400 --rdzv-id job"
)

func newTorchCluster(t *testing.T) *cluster {
	if *torchrun == "" {
		t.Skip("PyTorch is large, so it is tested only with -torchrun")
	}
	t.Parallel()
	return newCluster(t, 2)
}

func TestTorchrunStandalone(t *testing.T) {
	c := newTorchCluster(t)
	t.Log("torch", c.node(1).run("%s/python -c 'import torch; print(torch.__version__)'", filepath.Dir(*torchrun)))
	c.node(1).start("%s --standalone --nproc-per-node 3 --no-python probe", *torchrun).ran(blocks(3))
}

func (c *cluster) startStaticTorchrun(env string) (agents []*process) {
	for i, h := range c.hosts {
		agents = append(agents, h.start("%s %s --nnodes 2 --nproc-per-node 2 --node-rank %d %s --no-python probe", env, *torchrun, i, staticRendezvous))
	}
	return agents
}

func TestTorchrunStatic(t *testing.T) {
	agents := newTorchCluster(t).startStaticTorchrun(secret)
	requireJob(t, agents[0].succeeds()+agents[1].succeeds(), blocks(2, 2).names())
}

func TestTorchrunWithoutSecretSaysWhatToSet(t *testing.T) {
	for _, agent := range newTorchCluster(t).startStaticTorchrun("") {
		assert.Contains(t, agent.fails(), "TUTTI_SECRET")
		assert.Empty(t, agent.stdout.String())
	}
}

func TestTorchrunC10d(t *testing.T) {
	c := newTorchCluster(t)
	var agents []*process
	for _, h := range c.hosts {
		agents = append(agents, h.start("%s %s --nnodes 2 --nproc-per-node 2 %s --no-python probe", secret, *torchrun, c10dRendezvous))
	}
	// The rendezvous orders hosts by name.
	requireJob(t, agents[0].succeeds()+agents[1].succeeds(), blocks(2, 2).names())
}
