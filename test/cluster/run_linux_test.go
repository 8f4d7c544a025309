package cluster

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A launchCluster is hosts with sshd, of which only node1 has tutti and the probe. Its port 22 is the only one open,
// so the others can reach the bootstrap service only through ssh.
type launchCluster struct {
	*cluster
	clean [][]string // each host's leftovers before any job
}

func newLaunchCluster(t *testing.T, size int) *launchCluster {
	l := newOpenLaunchCluster(t, size)
	l.node(1).allowOnlyPorts(22)
	return l
}

// newOpenLaunchCluster is for jobs that have ranks on node1.
func newOpenLaunchCluster(t *testing.T, size int) *launchCluster {
	l := &launchCluster{cluster: newSSHCluster(t, size)}
	l.node(1).run("cp %s .", probe)
	for _, h := range l.hosts[1:] {
		h.runAsRoot("mount -t tmpfs tmpfs %s", programs)
	}
	for _, h := range l.hosts {
		l.clean = append(l.clean, h.leftovers())
	}
	return l
}

func (l *launchCluster) awaitClean() {
	l.t.Helper()
	for i, h := range l.hosts {
		var left []string
		l.t.Cleanup(func() { assert.Equal(l.t, l.clean[i], left, "on %s", h.name) })
		eventually(l.t, h.name+" to be clean", func() bool {
			// The sshd of a host that is cut off keeps its session until TCP gives up.
			left = slices.DeleteFunc(h.leftovers(), func(s string) bool { return h.unplugged && strings.Contains(s, "sshd: user") })
			return slices.Equal(l.clean[i], left)
		})
	}
}

func TestRunPlacesRanks(t *testing.T) {
	l := newLaunchCluster(t, 3)
	t.Log(l.node(1).run("ssh -V 2>&1"))
	l.node(1).write("/tmp/hosts", "# two hosts\nnode2 slots=3\nuser@node3:2\n")
	l.node(1).start("tutti run --hostfile /tmp/hosts ./probe").ran(blocks(0, 3, 2))
	l.node(1).start("tutti run --hostfile /tmp/hosts -n 4 --map-by host ./probe").ran(placement{2, 3, 2, 3})
	l.node(1).start("tutti run --host 'node[2-3]' --ssh 'ssh -o Compression=no' --tls ./probe").ran(placement{2, 3})
	assert.Equal(t, "rank 0 node2\nrank 1 node2\nrank 2 node3\n", l.node(1).run("tutti run --host node2:2,node3 --dry-run ./probe"))
	l.awaitClean()
}

func TestRunReplacesARankOnAnotherHost(t *testing.T) {
	l := newLaunchCluster(t, 3)
	l.node(1).start("tutti run --host node2:1,node3:2 --max-restarts 1 ./probe -regrow 3").ran(placement{3, 3, 2})
}

func TestRunOnItsOwnHostToo(t *testing.T) {
	l := newOpenLaunchCluster(t, 3)
	l.node(1).start("tutti run --host node1:2,node2:2,node3:1 ./probe").ran(blocks(2, 2, 1))
	l.node(1).start("tutti run --host node2:2,localhost:2 ./probe").ran(placement{2, 2, 1, 1})
	l.awaitClean()
}

func TestRunOverAMixOfIPv4AndIPv6(t *testing.T) {
	l := newOpenLaunchCluster(t, 3)
	l.node(3).runAsRoot("ip -6 address flush dev eth0")
	l.node(1).start("tutti run --host '[fd77::2]:2,node3,node1' ./probe").ran(placement{2, 2, 3, 1})
}

func TestRunOnAllInterfaces(t *testing.T) {
	l := newOpenLaunchCluster(t, 2)
	l.node(1).start("tutti run --host node1:2,node2:2 --listen 0.0.0.0:7000-7009 ./probe").ran(blocks(2, 2))
}

func TestRunOverIPv6Only(t *testing.T) {
	l := newOpenLaunchCluster(t, 3)
	l.dropIPv4()
	l.node(1).start("tutti run --host node1:2,node2:2,node3:1 ./probe").ran(blocks(2, 2, 1))
	l.node(1).start("tutti run --host '[fd77::2]:2,[fd77::3]:1' ./probe").ran(blocks(0, 2, 1))
}

func TestRunPassesArgumentsVariablesAndInput(t *testing.T) {
	l := newLaunchCluster(t, 3)
	args := []string{"", "two  words", `it's "quoted"`, "$HOME `id` $(id)", "a;b|c&d>e", "*", "~", "line\nbreak\ttab", `back\slash\`, "-n", "naïve €", "%s"}
	const value = "a 'b' \"c\" $d\ne"
	input := strings.Repeat("a line of input\n", 1000) + "no newline"
	l.node(1).write("/tmp/input", input)
	reports := l.node(1).start("PASSED=%s WITHHELD=1 tutti run --host node2:2,node3:1 -x PASSED ./probe -env PASSED,WITHHELD,TUTTI_LOCAL_RANK -stdin -- %s </tmp/input",
		quote(value), quote(args...)).ran(blocks(0, 2, 1))
	for rank, r := range reports {
		assert.Equal(t, args, r.Args)
		assert.Equal(t, map[string]string{"PASSED": value, "TUTTI_LOCAL_RANK": fmt.Sprint(rank % 2)}, r.Env)
	}
	assert.Equal(t, []string{input, "", ""}, []string{reports[0].Stdin, reports[1].Stdin, reports[2].Stdin})
}

func TestRunExitsAsTheRankThatFailed(t *testing.T) {
	l := newLaunchCluster(t, 3)
	launcher := l.node(1).start("tutti run --host node2:2,node3:2 ./probe -daemon -fail 2")
	assert.Equal(t, 3, launcher.wait())
	assert.Regexp(t, `rank 2\b.* exited`, launcher.stderr.String())
	l.awaitClean()
}

func TestRunForwardsSignals(t *testing.T) {
	l := newLaunchCluster(t, 3)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		launcher := l.node(1).start("tutti run --host node2:2,node3:2 ./probe -catch")
		launcher.await(reported, 4)
		// To the whole group, as a terminal sends it: ssh must not die of it.
		require.NoError(t, syscall.Kill(-launcher.cmd.Process.Pid, signal))
		launcher.ran(blocks(0, 2, 2))
		for rank := range 4 {
			assert.Contains(t, launcher.stderr.String(), fmt.Sprintf("rank %d caught: %v\n", rank, signal))
		}

		launcher = l.node(1).start("tutti run --host node2:2,node3:2 ./probe -daemon -until /never")
		launcher.await(reported, 4)
		launcher.signal(signal)
		assert.Equal(t, 128+int(signal), launcher.wait())
		l.awaitClean()
	}
}

func TestRunLeavesNothingWhenKilled(t *testing.T) {
	l := newOpenLaunchCluster(t, 3)
	// These ranks make no call, so nothing but the launcher's end can stop them.
	launcher := l.node(1).start("tutti run --host node1:1,node2:2,node3:2 ./probe -daemon -catch")
	launcher.await(reported, 5)
	for _, h := range l.hosts {
		require.Regexp(t, `\d+ sleep 600`, h.leftovers())
	}
	launcher.signal(syscall.SIGKILL)
	l.awaitClean()
}

func TestRunNamesAHostThatItCannotReach(t *testing.T) {
	l := newLaunchCluster(t, 3)
	l.node(3).runAsRoot("ip link set eth0 down")
	for _, absent := range []string{"node3", "nosuchnode"} {
		launcher := l.node(1).start("tutti run --host node2:2,%s:2 ./probe", absent)
		assert.Contains(t, launcher.fails(), absent)
		assert.Empty(t, launcher.stdout.String())
		l.awaitClean()
	}
}

func TestRunEndsWhenAHostIsCutOff(t *testing.T) {
	l := newLaunchCluster(t, 3)
	launcher := l.node(1).start("TUTTI_SILENCE=2s tutti run --host node2:2,node3:2 -x TUTTI_SILENCE ./probe -daemon -until /never")
	launcher.await(reported, 4)
	l.node(3).unplug()
	assert.Regexp(t, `rank [23]\b.*cut off`, launcher.fails())
	assert.Contains(t, launcher.stderr.String(), "lost host node3")
	l.awaitClean()
}

func TestRunWithOnePortAHost(t *testing.T) {
	l := newLaunchCluster(t, 4)
	for _, h := range l.hosts[1:] {
		h.allowOnlyPorts(22, 7000)
	}
	launcher := l.node(1).start("tutti run --host node2:3,node3:2,node4:2 --transport shm,mux --listen :7000 ./probe -until %s", l.file("stop"))
	launcher.await(reported, 7)
	for _, h := range l.hosts[1:] {
		assert.Equal(t, []int{22, 7000}, h.openPorts(), h.name)
	}
	l.touch(l.file("stop"))
	launcher.ran(blocks(0, 3, 2, 2))

	l.node(1).start("tutti run --host node2:3,node3:2,node4:2 --transport shm,mux --listen :7000 ./probe -bytes %d", 4*mebibyte).ran(blocks(0, 3, 2, 2))
	assert.Less(t, l.node(1).received(), mebibyte, "the data should not have been relayed")
}

func TestRunRelaysBetweenHostsThatCannotConnect(t *testing.T) {
	l := newLaunchCluster(t, 3)
	for _, h := range l.hosts[1:] {
		h.allowOnlyPorts(22)
	}
	l.node(1).start("tutti run --host node2:2,node3:2 --transport shm,mux ./probe -bytes %d", 4*mebibyte).ran(blocks(0, 2, 2))
	assert.Greater(t, l.node(1).received(), 2*4*mebibyte)
}

func TestRunCompresses(t *testing.T) {
	l := newLaunchCluster(t, 3)
	l.node(1).start("tutti run --host node2,node3 --compress ./probe -data sparse -bytes %d", 16*mebibyte).ran(placement{2, 3})
	assert.Less(t, l.node(2).sent("eth0"), 16*mebibyte/3)
}

func TestBenchRunsOnSeveralHosts(t *testing.T) {
	l := newLaunchCluster(t, 3)
	table := l.node(1).start("tutti bench allreduce --host node2:2,node3:2 -b 1M -e 1M -n 3 -w 1").succeeds()
	assert.Regexp(t, `(?m)^\s*1048576\s`, table)
	assert.Greater(t, l.node(2).sent("eth0"), 3*mebibyte)
	l.awaitClean()
}
