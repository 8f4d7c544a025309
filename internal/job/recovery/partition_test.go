package recovery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A blockage is what keeps one rank from the endpoint of another.
type blockage int

const (
	open      blockage = iota
	drops              // all packets
	rejects            // all packets, with a reset
	dropsDial          // and lets open connections be, as a stateful firewall does
	noRoute
)

// A network joins ranks on several hosts.
type network struct {
	ranks     []*rank
	mu        sync.Mutex
	blockages map[[2]int]blockage
	conns     map[[2]int][]*cable
}

// newNetwork starts a rank on each of the hosts.
func newNetwork(t *testing.T, silence time.Duration, hosts ...int) *network {
	n := &network{blockages: map[[2]int]blockage{}, conns: map[[2]int][]*cable{}}
	var addrs []string
	n.ranks, addrs = listeningRanks(t, len(hosts), newKey(), silence)
	each(n.ranks, ranksExcept(len(hosts), nil), func(r *rank) {
		direct := r.dial
		r.dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			return n.connect(ctx, [2]int{r.original, slices.Index(addrs, addr)}, func() (net.Conn, error) { return direct(ctx, network, addr) })
		}
		r.Start(t.Context(), r.original, addrs, hosts)
	})
	// On a loaded host, Start may not have waited for that.
	for _, r := range n.ranks {
		for connected, changed := r.neighboursConnected(); !connected; connected, changed = r.neighboursConnected() {
			<-changed
		}
	}
	return n
}

func apart(size int) []int { return ranksExcept(size, nil) }

func (n *network) connect(ctx context.Context, way [2]int, dial func() (net.Conn, error)) (net.Conn, error) {
	n.mu.Lock()
	b := n.blockages[way]
	n.mu.Unlock()
	switch b {
	case rejects:
		return nil, syscall.ECONNREFUSED
	case noRoute:
		return nil, syscall.EHOSTUNREACH
	case drops, dropsDial:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	c := &cable{Conn: conn, cut: make(chan blockage, 1), closed: make(chan struct{})}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.conns[way] = append(n.conns[way], c)
	return c, nil
}

// block puts a blockage in the way from some ranks to others. The connections that it cuts stay cut.
func (n *network) block(b blockage, from, to []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, i := range from {
		for _, j := range to {
			way := [2]int{i, j}
			n.blockages[way] = b
			if b == open || b == dropsDial {
				continue
			}
			for _, c := range n.conns[way] {
				c.cut <- b
				_ = c.SetReadDeadline(time.Now())
			}
			delete(n.conns, way)
		}
	}
}

func (n *network) split(b blockage, one, other []int) {
	n.block(b, one, other)
	n.block(b, other, one)
}

func (n *network) exit(ranks ...int) { each(n.ranks, ranks, (*rank).exit) }

// runRecovery has some ranks recover, of which only the winners must go on.
func (n *network) runRecovery(t *testing.T, winners, losers []int) {
	t.Helper()
	ctx := testContext(t)
	each(n.ranks, union(winners, losers), func(r *rank) { r.runRecovery(ctx) })
	assertOneJob(t, n.ranks, winners)
	for _, i := range losers {
		assert.True(t, isRefusal(n.ranks[i].err), "rank %d: %v", i, n.ranks[i].err)
	}
}

// A cable is a watcher's end of a connection.
type cable struct {
	net.Conn
	cut    chan blockage
	closed chan struct{}
	close  func()
}

func (c *cable) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	select {
	case b := <-c.cut:
		if b != rejects {
			<-c.closed
		}
		return 0, syscall.ECONNRESET
	default:
		return n, err
	}
}

func (c *cable) Close() error {
	c.close()
	return c.Conn.Close()
}

func together[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, c)
		})
	}
}

func TestOneSideGoesOn(t *testing.T) {
	type sides struct {
		winners, losers, exited []int
		toLosers, toWinners     blockage
	}
	together(t, map[string]sides{
		"majority":                {[]int{2, 3, 4}, []int{0, 1}, nil, drops, drops},
		"tie":                     {[]int{0, 3}, []int{1, 2}, nil, drops, drops},
		"tie after an exit":       {[]int{1, 4}, []int{2, 3}, []int{0}, drops, drops},
		"majority after exits":    {[]int{3, 4}, []int{2}, []int{0, 1}, drops, drops},
		"firewall that rejects":   {[]int{1, 2}, []int{0}, nil, rejects, rejects},
		"no route":                {[]int{0}, []int{1}, nil, noRoute, noRoute},
		"losers cannot dial":      {[]int{2, 3, 4}, []int{0, 1}, nil, open, dropsDial},
		"losers cannot be dialed": {[]int{2, 3, 4}, []int{0, 1}, nil, dropsDial, open},
		"last rank cannot dial":   {[]int{0, 1}, []int{2}, nil, open, rejects},
	}, func(t *testing.T, s sides) {
		n := newNetwork(t, shortSilence, apart(len(s.winners)+len(s.losers)+len(s.exited))...)
		n.exitInSight(t, s.exited...)
		n.block(s.toLosers, s.winners, s.losers)
		n.block(s.toWinners, s.losers, s.winners)
		n.runRecovery(t, s.winners, s.losers)
	})
}

// exitInSight returns once all other ranks have seen these exit.
func (n *network) exitInSight(t *testing.T, exited ...int) {
	n.exit(exited...)
	for _, i := range ranksExcept(len(n.ranks), exited) {
		require.Eventually(t, func() bool {
			st, _ := n.ranks[i].statusFor(i)
			return slices.Equal(st.Exited, exited)
		}, 20*time.Second, time.Millisecond)
	}
}

func TestPartitions(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"every loser is told whom it cannot reach": func(t *testing.T) {
			n := newNetwork(t, 0, apart(5)...)
			n.split(rejects, []int{0, 2, 4}, []int{1, 3})
			n.runRecovery(t, nil, []int{1, 3})
			for _, i := range []int{1, 3} {
				assert.ErrorContains(t, n.ranks[i].err, "cannot reach ranks 0, 2, 4")
			}
		},
		"the partition heals after the winners have exited": func(t *testing.T) {
			n := newNetwork(t, shortSilence, apart(3)...)
			n.split(drops, []int{0}, []int{1, 2})
			n.runRecovery(t, []int{1, 2}, nil)
			n.exit(1, 2)
			n.split(open, []int{0}, []int{1, 2})
			n.runRecovery(t, nil, []int{0})
		},
		"a loser sees the winners exit": func(t *testing.T) {
			n := newNetwork(t, shortSilence, apart(3)...)
			n.block(dropsDial, []int{1, 2}, []int{0})
			n.runRecovery(t, []int{1, 2}, nil)
			n.exit(1, 2)
			n.runRecovery(t, nil, []int{0})
		},
		"a rank that both sides reach is on one": func(t *testing.T) {
			n := newNetwork(t, shortSilence, apart(5)...)
			n.split(drops, []int{0, 1}, []int{3, 4})
			n.runRecovery(t, []int{0, 1, 2}, []int{3, 4})
		},
		"no side of three has a quorum": func(t *testing.T) {
			n := newNetwork(t, 0, apart(3)...)
			n.split(rejects, []int{0}, []int{1, 2})
			n.split(rejects, []int{1}, []int{2})
			n.runRecovery(t, nil, []int{0, 1, 2})
		},
		"each generation has its own quorum": func(t *testing.T) {
			n := newNetwork(t, 0, apart(7)...)
			n.split(rejects, []int{0, 1, 2}, []int{3, 4, 5, 6})
			n.runRecovery(t, []int{3, 4, 5, 6}, nil)
			n.split(rejects, []int{3, 4}, []int{5, 6})
			n.runRecovery(t, []int{3, 4}, nil)
			// These five are most of the first generation.
			n.split(open, []int{0, 1, 2}, []int{5, 6})
			n.runRecovery(t, nil, []int{0, 1, 2, 5, 6})
		},
		"a join that fails still binds": func(t *testing.T) {
			n := newNetwork(t, 0, apart(5)...)
			n.split(rejects, []int{0, 1, 2}, []int{3, 4})
			n.ranks[2].wrap = func(join func() error) error {
				n.ranks[2].wrap = nil
				_ = join()
				n.ranks[2].leaveJob()
				n.split(rejects, []int{0, 1}, []int{2})
				n.split(open, []int{2}, []int{3, 4})
				return assert.AnError
			}
			each(n.ranks, []int{0, 1, 2}, func(r *rank) { r.runRecovery(testContext(t)) })
			require.ErrorIs(t, n.ranks[2].err, ErrNoQuorum)
			n.runRecovery(t, []int{0, 1}, []int{3, 4})
		},
		"a minority goes on if asked": func(t *testing.T) {
			n := newNetwork(t, 0, apart(3)...)
			n.split(rejects, []int{0, 1}, []int{2})
			n.ranks[2].request.Minority = true
			n.runRecovery(t, []int{0, 1}, nil)
			n.runRecovery(t, []int{2}, nil)
		},
		"ranks on a survivor's host do not count": func(t *testing.T) {
			n := newNetwork(t, 0, 0, 1, 1, 1, 1)
			n.split(rejects, []int{0}, []int{1, 2, 3, 4})
			n.exit(1, 2)
			n.runRecovery(t, []int{3, 4}, []int{0})
		},
		"a port of this host that does not answer counts": func(t *testing.T) {
			n := newNetwork(t, shortSilence, 0, 0)
			n.split(drops, []int{0}, []int{1})
			n.runRecovery(t, nil, []int{1})
		},
		"with no silence limit an unreachable host is waited for": func(t *testing.T) {
			n := newNetwork(t, 0, apart(2)...)
			n.split(noRoute, []int{0}, []int{1})
			time.AfterFunc(firstRedialDelay<<maxRedials*3/2, func() { n.split(open, []int{0}, []int{1}) })
			n.runRecovery(t, []int{0, 1}, nil)
		},
	}, func(t *testing.T, story func(*testing.T)) { story(t) })
}

func TestLastRankGoesOnWhenAllOthersHaveExited(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 4} {
		for last := range size {
			n := newNetwork(t, 0, apart(size)...)
			n.exit(ranksExcept(size, []int{last})...)
			n.runRecovery(t, []int{last}, nil)
		}
	}
}

func TestSurvivorsOfALargeJobPoolWhatTheySaw(t *testing.T) {
	t.Parallel()
	const size = 40
	hosts, survivors := make([]int, size), []int{36, 37, 38, 39}
	for rank := range hosts {
		hosts[rank] = rank / len(survivors)
	}
	n := newNetwork(t, 0, hosts...)
	n.exit(ranksExcept(size, survivors)...)
	n.runRecovery(t, survivors, nil)
}

func TestNeighboursAreFewAndMutual(t *testing.T) {
	for size := 1; size < 60; size++ {
		for rank := range size {
			neighbours := neighboursOf(rank, apart(size))
			require.Len(t, neighbours, min(size-1, maxNeighbours))
			require.NotContains(t, neighbours, rank)
			for _, other := range neighbours {
				require.True(t, contains(neighboursOf(other, apart(size)), rank))
			}
		}
	}
}

// A process that dies after it has left a rank out, and before it has said so, must not look as if it had merely exited.
func TestDeathBeforeTheStatusResetsTheConnection(t *testing.T) {
	t.Parallel()
	e, listener := newRanks(t, 1, newKey(), 0, nil)[0], listen(t)
	near, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer func() { _ = near.Close() }()
	far, err := listener.Accept()
	require.NoError(t, err)
	e.update(func() { e.watchers[far.(*net.TCPConn)] = watcherConn{watcher{Rank: 1}, far} })
	e.exclude([]int{1})
	require.NoError(t, far.Close())
	_, err = near.Read(make([]byte, 1))
	require.ErrorAs(t, err, new(syscall.Errno))
}

// Whatever the blockages, and however late some ranks come, the jobs that form are each within the one before.
func TestRandomBlockages(t *testing.T) {
	seeds := map[string]uint64{}
	for seed := range uint64(*runs / 4) {
		seeds[fmt.Sprint(seed)] = seed
	}
	together(t, seeds, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 1))
		hosts := make([]int, 2+random.IntN(5))
		for rank := range hosts {
			hosts[rank] = random.IntN(len(hosts))
		}
		n, ctx := newNetwork(t, shortSilence, hosts...), testContext(t)
		delays := make([]time.Duration, len(hosts))
		for i := range hosts {
			delays[i] = time.Duration(random.IntN(3)) * shortSilence / 2
			for j := range hosts {
				if hosts[i] != hosts[j] && random.IntN(2) == 0 {
					n.block([]blockage{drops, rejects, rejects, dropsDial}[random.IntN(4)], []int{i}, []int{j})
				}
			}
		}
		each(n.ranks, apart(len(hosts)), func(r *rank) {
			time.Sleep(delays[r.original])
			r.runRecovery(ctx)
			r.Close()
		})
		var jobs [][]int
		for _, r := range n.ranks {
			if r.err == nil {
				jobs = append(jobs, r.table)
			} else {
				assert.True(t, isRefusal(r.err), "rank %d: %v", r.original, r.err)
			}
		}
		slices.SortFunc(jobs, func(a, b []int) int { return len(b) - len(a) })
		for i := 1; i < len(jobs); i++ {
			assert.Subset(t, jobs[i-1], jobs[i])
		}
	})
}
