package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	secret = "TUTTI_SECRET=only-for-the-cluster-tests"
	// viaNode1 has the variables by which ranks find a rank 0 on node1.
	viaNode1 = secret + " TUTTI_ADDR=node1:7300"
	// reported is in each rank's report, and nowhere else.
	reported = `{"Rank":`
)

// A report is the line that a rank of testdata/probe writes once it has talked to the others.
type report struct {
	Rank, Size int
	Hosts      []string
	Sum        int
	Args       []string
	Env        map[string]string
	Stdin      string
	Checksum   uint32
	Seconds    float64
}

// A placement gives each rank's node.
type placement []int

func (p placement) names() (names []string) {
	for _, n := range p {
		names = append(names, fmt.Sprint("node", n))
	}
	return names
}

// blocks puts counts[0] ranks on node1, the next counts[1] on node2, and so on.
func blocks(counts ...int) (p placement) {
	for i, count := range counts {
		p = append(p, slices.Repeat(placement{i + 1}, count)...)
	}
	return p
}

func interleaved(hosts, ranksEach int) placement {
	return slices.Repeat(blocks(slices.Repeat([]int{1}, hosts)...), ranksEach)
}

// requireJob checks that output is that of one whole job, whose ranks ran on hosts. It returns their reports by rank.
func requireJob(t testing.TB, output string, hosts []string) []report {
	t.Helper()
	var reports []report
	for decoder := json.NewDecoder(strings.NewReader(output)); decoder.More(); {
		var r report
		require.NoError(t, decoder.Decode(&r), output)
		reports = append(reports, r)
	}
	size := len(hosts)
	require.Len(t, reports, size, "one report a rank")
	slices.SortFunc(reports, func(a, b report) int { return a.Rank - b.Rank })
	for rank, r := range reports {
		require.Equal(t, rank, r.Rank)
		require.Equal(t, size, r.Size, "the size on rank %d", rank)
		require.Equal(t, hosts, r.Hosts, "the hosts that rank %d gathered", rank)
		require.Equal(t, size*(size+1)/2, r.Sum, "the sum on rank %d", rank)
		require.Equal(t, reports[0].Checksum, r.Checksum, "the bits on rank %d", rank)
	}
	return reports
}

// ran checks that a launcher ran one whole job, and returns the reports by rank.
func (p *process) ran(where placement) []report {
	p.t.Helper()
	return requireJob(p.t, p.succeeds(), where.names())
}

// A job is ranks that were started by hand.
type job struct {
	t     testing.TB
	size  int
	ranks []*process
	hosts []string
}

// startByHand runs a line, such as "TUTTI_ADDR=... probe", for each rank.
func (c *cluster) startByHand(where placement, format string, args ...any) *job {
	j := &job{t: c.t, size: len(where)}
	for _, n := range where {
		j.add(c.node(n), format, args...)
	}
	return j
}

// add starts the next rank.
func (j *job) add(h *host, format string, args ...any) {
	j.ranks = append(j.ranks, h.start("TUTTI_RANK=%d TUTTI_SIZE=%d %s", len(j.ranks), j.size, fmt.Sprintf(format, args...)))
	j.hosts = append(j.hosts, h.name)
}

func (j *job) awaitReports() {
	j.t.Helper()
	for _, rank := range j.ranks {
		rank.await(reported, 1)
	}
}

func (j *job) succeeds() []report {
	j.t.Helper()
	var output string
	for _, rank := range j.ranks {
		output += rank.succeeds()
	}
	return requireJob(j.t, output, j.hosts)
}
