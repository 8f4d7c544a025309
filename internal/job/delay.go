package job

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/link/mesh"
)

const (
	// farRoundTrip is the least at which hosts count as far apart. A data centre has well under half of it.
	farRoundTrip = 1500 * time.Microsecond
	// Rank 0 measures the way to so many hosts, spread over the job, for at most probeWithin.
	maxProbed, probeWithin = 8, time.Second
)

// agreeOnDelay tells all ranks whether rank 0 finds the hosts far apart, since they must choose the same algorithms.
func (r *Rank) agreeOnDelay(ctx context.Context, g *Generation, m *mesh.Mesh, table rankTable) error {
	leaders := slices.Compact(slices.Sorted(slices.Values(firstAlike(table, rankInfo.host))))
	if len(leaders) < 3 { // between two hosts, every algorithm that is chosen takes one round
		return nil
	}
	far := []byte{0}
	if g.engine.Rank == 0 && anyIsFar(ctx, m, leaders[1:]) {
		far[0] = 1
	}
	err := g.distribute(ctx, far)
	r.far = far[0] != 0
	g.engine.Log.Debug("agreed on the delay between hosts", zap.Bool("far", r.far))
	return err
}

func anyIsFar(ctx context.Context, m *mesh.Mesh, ranks []int) bool {
	ctx, cancel := context.WithTimeout(ctx, probeWithin)
	defer cancel()
	var far atomic.Bool
	var probes sync.WaitGroup
	for some := range slices.Chunk(ranks, (len(ranks)+maxProbed-1)/maxProbed) {
		probes.Go(func() {
			if m.RoundTrip(ctx, some[len(some)-1]) >= farRoundTrip {
				far.Store(true)
			}
		})
	}
	probes.Wait()
	return far.Load()
}
