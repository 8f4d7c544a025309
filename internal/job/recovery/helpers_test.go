package recovery

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
)

func TestMain(m *testing.M) {
	if secret := os.Getenv(busyVariable); secret != "" {
		busyMain(secret)
	}
	flag.Parse()
	_ = flag.Set("test.parallel", "32") // whatever the command line says, since the tests mostly sleep
	goleak.VerifyTestMain(m)
}

var loopback = netip.MustParseAddr("127.0.0.1")

func newKey() secure.Key { return secure.Key{Secret: []byte(rand.Text())} }

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// A rank stands for a process. Its job is a bootstrap session, in which its card is its original number.
type rank struct {
	*Endpoint
	original int
	request  Request
	// wrap, if set, runs in place of each join.
	wrap func(join func() error) error

	session *control.Session
	service *control.Service
	job     control.ID
	table   []int
	gone    []int
	err     error
}

// newRanks returns the ranks of a job on one host. adjust may change the table of addresses.
func newRanks(t *testing.T, size int, key secure.Key, silence time.Duration, adjust func(addrs []string)) []*rank {
	ranks, addrs := listeningRanks(t, size, key, silence)
	if adjust != nil {
		adjust(addrs)
	}
	for i, r := range ranks {
		r.Start(t.Context(), i, addrs, make([]int, size))
	}
	return ranks
}

func listeningRanks(t *testing.T, size int, key secure.Key, silence time.Duration) ([]*rank, []string) {
	ranks, addrs := make([]*rank, size), make([]string, size)
	for i := range ranks {
		e, err := Listen(netaddr.Binding{Host: loopback}, key, silence, zap.NewNop())
		require.NoError(t, err)
		ranks[i], addrs[i] = &rank{Endpoint: e, original: i}, e.Addr()
		t.Cleanup(ranks[i].exit)
	}
	return ranks, addrs
}

func isRefusal(err error) bool { return errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrExcluded) }

func (r *rank) leaveJob() {
	if r.session != nil {
		_ = r.session.Close()
	}
	if r.service != nil {
		_ = r.service.Close()
	}
	r.session, r.service = nil, nil
}

func (r *rank) exit() {
	r.Close()
	r.leaveJob()
}

func (r *rank) runRecovery(ctx context.Context, lost ...int) {
	r.leaveJob()
	r.request.Lost = lost
	outcome, err := r.Recover(ctx, r.request, func(ctx context.Context, id control.ID, number, size int) error {
		join := func() error { return r.join(ctx, id, number, size) }
		if r.wrap != nil {
			return r.wrap(join)
		}
		return join()
	})
	r.gone, r.service, r.err = outcome.Gone, outcome.Service, err
}

func (r *rank) join(ctx context.Context, id control.ID, number, size int) error {
	session, err := control.Dial(ctx, id)
	if err != nil {
		return err
	}
	cards, err := session.Join(ctx, number, size, []byte{byte(r.original)}, 0)
	if err != nil {
		_ = session.Close()
		return err
	}
	r.session, r.job, r.table = session, id, nil
	for _, card := range cards {
		r.table = append(r.table, int(card[0]))
	}
	return nil
}

// each runs f on the chosen ranks at once.
func each(ranks []*rank, chosen []int, f func(r *rank)) {
	var all sync.WaitGroup
	for _, i := range chosen {
		all.Go(func() { f(ranks[i]) })
	}
	all.Wait()
}

// assertOneJob checks that the members are in one job, with nobody else, and that the first hosts it.
func assertOneJob(t *testing.T, ranks []*rank, members []int) {
	t.Helper()
	for _, i := range members {
		require.NoError(t, ranks[i].err, "rank %d", i)
		assert.Equal(t, members, ranks[i].table, "rank %d", i)
		assert.Equal(t, ranks[members[0]].job, ranks[i].job, "rank %d", i)
		assert.Equal(t, i == members[0], ranks[i].service != nil, "rank %d", i)
	}
}

// recoverAll has the survivors recover, and checks the outcome.
func recoverAll(t *testing.T, ranks []*rank, survivors, gone []int, lost ...int) {
	t.Helper()
	ctx := testContext(t)
	each(ranks, survivors, func(r *rank) { r.runRecovery(ctx, lost...) })
	assertOneJob(t, ranks, survivors)
	for _, i := range survivors {
		assert.Equal(t, gone, ranks[i].gone, "rank %d", i)
	}
}
