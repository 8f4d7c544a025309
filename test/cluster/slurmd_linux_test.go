package cluster

import (
	"crypto/rand"
	"fmt"
	"strings"
)

// Nodes claim more CPUs than they may have, and use no cgroups, which would be the machine's.
const slurmConfig = `ClusterName=tutti
SlurmctldHost=node1(10.77.0.1)
SlurmUser=root
AuthType=auth/munge
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MessageTimeout=60
PartitionName=all Nodes=ALL Default=YES State=UP
`

// startSlurm runs the controller on node1, and makes every host a node of 4 CPUs.
func (c *cluster) startSlurm() { c.startSlurmWith("") }

// startSlurmWith puts a prefix before each host's name to name its node.
func (c *cluster) startSlurmWith(prefix string) {
	config, key := slurmConfig, rand.Text()+rand.Text()
	for _, h := range c.hosts {
		config += fmt.Sprintf("NodeName=%s NodeHostname=%s NodeAddr=%s CPUs=4\n", prefix+h.name, h.name, h.ip4)
	}
	for _, h := range c.hosts {
		h.write("/etc/slurm/slurm.conf", config)
		h.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n") // the plugin that starts without any
		h.write("/etc/munge/munge.key", key)
		h.runAsRoot("chmod 600 /etc/munge/munge.key; mkdir /run/munge /var/spool/slurm{d,ctld}")
		h.startAsRoot("munged --foreground --seed-file /run/munge/seed").await("work thread", 1)
	}
	c.node(1).startAsRoot("slurmctld -D").await("Running as primary controller", 1)
	for _, h := range c.hosts {
		h.startAsRoot("slurmd -D")
	}
	eventually(c.t, "idle nodes", func() bool {
		return strings.Count(c.node(1).run("sinfo --noheader --Node --format %%T"), "idle\n") == len(c.hosts)
	})
}
