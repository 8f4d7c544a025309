package sys

import (
	"io/fs"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestCPUQuotasAreThoseOfTheCgroupsAroundTheProcess(t *testing.T) {
	tree := fstest.MapFS{}
	for inode, limit := range map[uint64]string{
		1: "v2:max 100000", 2: "v2/pod:400000 100000", 3: "v2/pod/a:max 100000", 4: "v2/pod/a/b:c:75000 50000", 5: "v2/odd:1000 0",
		6: "v1:-1 100000", 7: "v1/job:50000 100000", 8: "v1/job/step:-1 100000", 9: "my box:200000 100000", 10: "my box/in:100000 100000",
	} {
		at := strings.LastIndex(limit, ":")
		dir, text := limit[:at], limit[at+1:]
		tree[dir] = &fstest.MapFile{Mode: fs.ModeDir, Sys: &syscall.Stat_t{Ino: inode}}
		if quota, period, _ := strings.Cut(text, " "); strings.HasPrefix(dir, "v2") {
			tree[dir+"/cpu.max"] = &fstest.MapFile{Data: []byte(text + "\n")}
		} else {
			tree[dir+"/cpu.cfs_quota_us"] = &fstest.MapFile{Data: []byte(quota + "\n")}
			tree[dir+"/cpu.cfs_period_us"] = &fstest.MapFile{Data: []byte(period + "\n")}
		}
	}
	const (
		v1  = "37 36 0:33 / /v1 rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
		v2  = "46 36 0:42 / /v2 rw - cgroup2 cgroup2 rw\n"
		pod = "46 36 0:42 / /v2/pod rw - cgroup2 cgroup2 rw\n"
		box = `37 36 0:33 /docker/a\134x2db /my\040box ro - cgroup cgroup rw,cpu`
	)
	type quotas = map[uint64]float64
	for name, c := range map[string]struct {
		cgroup, mounts string
		want           quotas
	}{
		"no cgroups":              {"", "", quotas{}},
		"no limit":                {"0::/\n", v2, quotas{}},
		"every limited ancestor":  {"0::/pod/a/b:c\n", v2, quotas{2: 4, 4: 1.5}},
		"a namespace":             {"0::/\n", pod, quotas{2: 4}},
		"outside the namespace":   {"0::/../a\n", pod, quotas{}},
		"mounted twice":           {"0::/pod\n", v2 + "47 36 0:42 /pod /v2/pod rw - cgroup2 none rw\n", quotas{2: 4}},
		"version 1":               {"3:cpu,cpuacct:/job/step\n2:cpuset:/\n", v1, quotas{7: 0.5}},
		"both versions":           {"1:cpu:/job\n0::/other\n", v1 + v2, quotas{7: 0.5}},
		"version 1 has no CPUs":   {"1:cpuset:/job\n0::/pod\n", v2, quotas{2: 4}},
		"a mount of a part":       {`1:cpu:/docker/a\x2db/in`, box, quotas{9: 2, 10: 1}},
		"a mount of another part": {`1:cpu:/docker/a\x2dbc`, box, quotas{}},
		"another file system":     {"0::/pod\n", "1 1 0:1 / /v2 rw - tmpfs cgroup rw\n", quotas{}},
		"nonsense":                {"x\n0::/odd\n", "x - cgroup\n" + v2, quotas{}},
	} {
		tree["proc/self/cgroup"], tree["proc/self/mountinfo"] = &fstest.MapFile{Data: []byte(c.cgroup)}, &fstest.MapFile{Data: []byte(c.mounts)}
		assert.Equal(t, c.want, cpuQuotas(tree), name)
	}
}

func TestCPUsShareACacheOnlyWithinANode(t *testing.T) {
	const list = "/cache/index3/shared_cpu_list"
	cpus := fstest.MapFS{
		"cpu0" + list: {Data: []byte("0-2\n")}, "cpu1" + list: {Data: []byte("0-2\n")}, "cpu2" + list: {Data: []byte("0-2\n")}, "cpu3" + list: {Data: []byte("3\n")},
		"cpu0/node0": {}, "cpu1/node0": {}, "cpu2/node1": {}, "cpu3/node1": {},
	}
	assert.Equal(t, cacheOf(cpus, 0), cacheOf(cpus, 1))
	assert.NotEqual(t, cacheOf(cpus, 1), cacheOf(cpus, 2))
	assert.NotEqual(t, cacheOf(cpus, 2), cacheOf(cpus, 3))
	assert.Equal(t, cacheOf(cpus, 4), cacheOf(cpus, 5))
}

func TestAMovedThreadIsNotPinned(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cpus := CPUs()
	for _, cpu := range append(cpus[:min(len(cpus), 2):min(len(cpus), 2)], 1<<20) {
		MoveTo(cpu)
		assert.Equal(t, cpus, CPUs())
	}
}
