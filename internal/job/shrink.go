package job

import (
	"context"
	"fmt"
	"net"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job/recovery"
)

// A shrinker makes a new job out of the ranks that have survived one. lost are those that are known not to have.
type shrinker func(ctx context.Context, lost []int) (next *engine.Engine, gone []int, err error)

// A network is one of this package's two.
type network interface {
	// canRecover says why the job cannot, if it cannot.
	canRecover() error
	// reserve keeps the rank within the others' reach when it leaves, and reports false if that is too late.
	reserve() (shrinker, bool)
}

// Shrink closes a rank's engine, and returns its engine in a job of all ranks that do likewise, with those that have not.
// Nothing of the old job is reused, so no message or state of it can reach the new one.
func Shrink(ctx context.Context, e *engine.Engine) (next *engine.Engine, gone []int, err error) {
	if err := e.Network.(network).canRecover(); err != nil {
		return nil, nil, err
	}
	lost, fault := e.Revoke()
	if fault != nil {
		return nil, nil, fault.Err
	}
	shrink, ok := e.Network.(network).reserve()
	if !ok {
		return nil, nil, engine.ErrClosed
	}
	_ = e.World().Close() // it has failed, so messages may have been lost anyway
	return shrink(ctx, lost)
}

func (m *member) canRecover() error {
	if m.closedRank < 0 {
		return nil
	}
	return engine.Invalid("rank %d has no port on which survivors could find it; "+
		"do without the mux transport, and if ports are fixed, give every rank a range of two for each rank of the job, and two more", m.closedRank)
}

// standbyHosts gives equal numbers to ranks that reach each other's standbys with no network between them.
// It takes the cards before they are translated, so that all ranks agree.
func standbyHosts(cards []card) []int {
	return firstAlike(cards, func(c card) string {
		addr, _, _ := net.SplitHostPort(c.Standby) // without one, the job cannot recover
		return fmt.Sprint(c.host(), c.Advertised.Hosts, addr)
	})
}

func (m *member) takeStandby() *recovery.Standby {
	m.mu.Lock()
	defer m.mu.Unlock()
	standby := m.standby
	m.standby = nil
	return standby
}

func (m *member) reserve() (shrinker, bool) {
	standby, opts := m.takeStandby(), m.opts.forRecovery()
	return func(ctx context.Context, lost []int) (next *engine.Engine, gone []int, err error) {
		req := recovery.Request{Lost: lost, Stall: opts.Stall, Minority: opts.Minority}
		outcome, err := standby.Regroup(ctx, req, func(ctx context.Context, id control.ID, rank, size int) (err error) {
			next, err = join(ctx, id, rank, size, opts, standby)
			return err
		})
		if err != nil {
			standby.Close()
			return nil, nil, err
		}
		next.Network.(*member).opts.Service = outcome.Service
		return next, outcome.Gone, nil
	}, standby != nil
}
