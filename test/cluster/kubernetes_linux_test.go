package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// This imitates an indexed Job with a headless Service: no Kubernetes runs here.
func TestKubernetesIndexedJob(t *testing.T) {
	t.Parallel()
	const size, pod0 = 4, "train-0.train"
	c := newContainers(t, size)
	j := &job{t: t, ranks: make([]*process, size)}
	for i, h := range c.hosts {
		h.name = fmt.Sprint("train-", i)
		h.runAsRoot("hostname %s", h.name)
		h.write("/etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n%s %s.train %[2]s\n", h.ip4, h.name))
		j.hosts = append(j.hosts, h.name)
	}
	start := func(index int) *process {
		j.ranks[index] = c.hosts[index].start("JOB_COMPLETION_INDEX=%d TUTTI_SIZE=%d TUTTI_ADDR=%s:7300 %s TUTTI_LOG=warn probe", index, size, pod0, secret)
		return j.ranks[index]
	}

	// Two pods wait for a name that does not resolve. Pod 0 comes next, then its name, and last of all pod 1.
	for _, early := range []*process{start(3), start(2)} {
		early.await(pod0, 1)
	}
	start(0)
	eventually(t, "pod 0 to listen", func() bool { return len(c.node(1).openPorts()) > 0 })
	for _, h := range c.hosts[1:] {
		h.runAsRoot("echo %s %s >>/etc/hosts", c.node(1).ip4, pod0)
	}
	start(1)
	j.succeeds()
}

func TestKubernetesPodGivesUpOnANameThatNeverResolves(t *testing.T) {
	t.Parallel()
	pod := newContainers(t, 1).node(1).start("JOB_COMPLETION_INDEX=1 TUTTI_SIZE=2 TUTTI_ADDR=train-0.train:7300 %s TUTTI_WAIT=1s probe", secret)
	assert.Contains(t, pod.fails(), "train-0.train")
	assert.Empty(t, pod.stdout.String())
}
