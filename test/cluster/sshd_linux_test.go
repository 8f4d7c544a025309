package cluster

import (
	"strings"
	"testing"
)

// startSSH lets the user log in from any host to any other.
func (c *cluster) startSSH() {
	hostKey, userKey := c.file("host_key"), c.file("user_key")
	c.node(1).run("for key in %s %s; do ssh-keygen -q -t ed25519 -N '' -f $key; done", hostKey, userKey)
	for _, h := range c.hosts {
		h.run(`mkdir -m 700 .ssh; cp %s .ssh/id_ed25519; cp %[1]s.pub .ssh/authorized_keys
			echo "* $(cat %s.pub)" >.ssh/known_hosts`, userKey, hostKey)
		// Forwarding is left as it comes. The default key exchange is only slower.
		h.write("/etc/ssh/sshd_config", strings.Join([]string{
			"HostKey /etc/ssh/host_key", "PasswordAuthentication no", "KexAlgorithms curve25519-sha256", "",
		}, "\n"))
		h.runAsRoot("mkdir /run/sshd; install -m 600 %s /etc/ssh/host_key", hostKey)
		h.startAsRoot("/usr/sbin/sshd -D -e").await("Server listening", 2)
	}
}

func newSSHCluster(t *testing.T, size int) *cluster {
	t.Parallel()
	c := newCluster(t, size)
	c.startSSH()
	return c
}
