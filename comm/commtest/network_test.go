package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }

// numbered gives the suite's two endpoints the ranks of a job.
type numbered struct {
	*commtest.Network
	listens int
}

func (n *numbered) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	cfg.Rank = n.listens % 2
	n.listens++
	return n.Network.Listen(ctx, cfg)
}

func TestANetworkKeepsTheRulesOfTransports(t *testing.T) {
	t.Parallel()
	transporttest.Run(t, &numbered{Network: commtest.NewNetwork(t)})
}

// swap has ranks a and b trade a message.
func swap(ctx context.Context, c *comm.Comm, a, b int) error {
	if c.Rank() != a && c.Rank() != b {
		return nil
	}
	return c.Do(ctx, comm.Send([]int{1}, a+b-c.Rank(), 0), comm.Recv([]int{0}, a+b-c.Rank(), 0))
}

// pass has one rank send a message to another.
func pass(ctx context.Context, c *comm.Comm, from, to int) error {
	switch c.Rank() {
	case from:
		return c.Do(ctx, comm.Send([]int{1}, to, 0))
	case to:
		return c.Do(ctx, comm.Recv([]int{0}, from, 0))
	}
	return nil
}

// eachMoment runs three ranks in virtual time, with a fault between 0 and 2 that comes before the job starts or once they have a link.
func eachMoment(t *testing.T, fault func(*commtest.Network), f func(context.Context, *testing.T, *comm.Comm) error, options ...comm.Option) {
	for _, linked := range []bool{false, true} {
		test := func(t *testing.T) {
			network, struck := commtest.NewNetwork(t), make(chan struct{})
			strike := func() {
				fault(network)
				close(struck)
			}
			if !linked {
				strike()
			}
			commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
				var err error
				if linked {
					err = pass(ctx, c, 2, 0)
					if c.Rank() == 0 {
						strike()
					}
				}
				<-struck
				return errors.Join(err, f(ctx, t, c))
			}, append([]comm.Option{comm.WithTransports(network)}, options...)...)
		}
		t.Run(fmt.Sprint("linked ", linked), func(t *testing.T) { synctest.Test(t, test) })
	}
}

func expectLostLink(ctx context.Context, t *testing.T, c *comm.Comm) error {
	err := swap(ctx, c, 0, 2)
	if c.Rank() == 1 {
		<-c.Done()
		err = c.Err()
	}
	assert.Regexp(t, `rank [02] .* rank [02]`, err)
	assert.ErrorIs(t, err, comm.ErrPeerLost)
	return nil
}

func TestACutLinkFailsTheJob(t *testing.T) {
	eachMoment(t, func(n *commtest.Network) { n.Cut(2, 0) }, expectLostLink)
}

func TestASilentLinkFailsTheJobAtTheLimit(t *testing.T) {
	eachMoment(t, func(n *commtest.Network) { n.Silence(2, 0) }, expectLostLink, comm.WithSilenceLimit(500*time.Millisecond))
}

func TestASilentLinkGivesNoSignAndSparesTheOthers(t *testing.T) {
	eachMoment(t, func(n *commtest.Network) { n.Silence(0, 2) }, func(ctx context.Context, t *testing.T, c *comm.Comm) error {
		if c.Rank() != 1 {
			brief, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			if err := swap(brief, c, 0, 2); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, comm.ErrPartial) {
				t.Errorf("the silent link gave %v", err)
			}
		}
		return errors.Join(swap(ctx, c, 0, 1), swap(ctx, c, 1, 2))
	})
}

func TestADelayAppliesBothWays(t *testing.T) {
	const delay = 30 * time.Millisecond
	eachMoment(t, func(n *commtest.Network) { n.Delay(0, 2, delay) }, func(ctx context.Context, t *testing.T, c *comm.Comm) error {
		began := time.Now()
		err := errors.Join(pass(ctx, c, 0, 2), pass(ctx, c, 2, 0))
		if c.Rank() == 0 {
			assert.GreaterOrEqual(t, time.Since(began), 2*delay)
			assert.Less(t, time.Since(began), 8*delay, "making the link takes at most five more trips")
		}
		return err
	})
}

func TestShrinkLeavesTheFaultsBehindAndRenumbers(t *testing.T) {
	t.Parallel()
	network := commtest.NewNetwork(t)
	network.Cut(0, 1)
	commtest.Run(t, 3, func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == 0 {
			commtest.Kill(world)
			return nil
		}
		c, _, err := world.Shrink(ctx)
		if err != nil {
			return err
		}
		defer func() { assert.NoError(t, c.Close()) }()
		err = pass(ctx, c, 1, 0)
		if c.Rank() == 0 {
			network.Cut(0, 1)
		}
		assert.ErrorIs(t, swap(ctx, c, 0, 1), comm.ErrPeerLost)
		return err
	}, comm.WithTransports(network))
}

func TestBadArgumentsFailTheTest(t *testing.T) {
	for want, mistake := range map[string]func(*commtest.Network){
		"between ranks 1 and 1; give two different":       func(n *commtest.Network) { n.Cut(1, 1) },
		"between ranks -1 and 0; give two different":      func(n *commtest.Network) { n.Silence(0, -1) },
		"between ranks 0 and 2; the job has ranks 0 to 1": func(n *commtest.Network) { n.Delay(2, 0, time.Second) },
		"the delay is -1s": func(n *commtest.Network) { n.Delay(0, 1, -time.Second) },
	} {
		r := &recorder{TB: t}
		network := commtest.NewNetwork(r)
		mistake(network)
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 0 {
				mistake(network)
			}
			return c.Do(ctx, comm.Barrier())
		}, comm.WithTransports(network))
		require.Len(t, r.failures, 2, "one before the job, and one in it")
		for _, failure := range r.failures {
			assert.Contains(t, failure, want)
		}
	}
}
