package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/tutti/tutti/comm"
)

// Sparse as the collective of a [Config] is sparse exchange, which [RunSparse] measures. Its sizes are those of one message.
const Sparse = "sparse"

// batches is how often each protocol is timed. It is odd, so that one batch is the median.
const batches = 5

// A SparseRow is the measurement of one protocol, at one number of neighbours and one size.
type SparseRow struct {
	Neighbours   int      `json:"neighbours"` // the ranks that each rank sends to
	Size         int64    `json:"size"`       // bytes in one message
	Protocol     string   `json:"protocol"`
	Microseconds float64  `json:"timeUs"`  // for one exchange, on the slowest rank, in the median batch
	SpeedUp      *float64 `json:"speedup"` // the time of the protocol "dense" over this one; nil if that was left out
	Wrong        *int64   `json:"wrong"`   // messages, on all ranks; nil if nothing was checked
}

// A SparseReport is the outcome of [RunSparse].
type SparseReport struct {
	Ranks int         `json:"ranks"`
	Rows  []SparseRow `json:"rows"`
	Wrong int64       `json:"wrong"`
}

// RunSparse is [Run] for a config whose collective is [Sparse]. Each rank sends to others drawn from a fixed seed.
// The protocols take turns at batches of [Config.Iterations] calls, after at least one call to warm up.
// The baseline, "dense", is a [comm.AllToAll] of the counts and then a [comm.AllToAllV].
func RunSparse(ctx context.Context, c *comm.Comm, cfg Config, each func(SparseRow)) (*SparseReport, error) {
	if cfg.Collective != Sparse {
		return nil, fmt.Errorf("the collective is %q; start from DefaultConfig(Sparse), or call Run", cfg.Collective)
	}
	if err := cfg.Check(c.Size()); err != nil {
		return nil, err
	}
	protocols, err := cfg.protocols()
	if err != nil {
		return nil, err
	}
	report := &SparseReport{Ranks: c.Size()}
	for _, neighbours := range cfg.neighbours(c.Size()) {
		for size := range cfg.sizes() {
			rows, err := compare(ctx, c, cfg, protocols, newTraffic(c.Rank(), c.Size(), neighbours, int(size)))
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				report.Rows = append(report.Rows, row)
				if row.Wrong != nil {
					report.Wrong += *row.Wrong
				}
				notify(c, each, row)
			}
		}
	}
	if report.Wrong > 0 {
		return report, fmt.Errorf("%w: %d messages differ from the reference", ErrWrong, report.Wrong)
	}
	return report, nil
}

// compare measures every protocol on the same traffic.
func compare(ctx context.Context, c *comm.Comm, cfg Config, protocols []protocol, t *traffic) ([]SparseRow, error) {
	trials := t.trials(c, protocols)
	seconds, err := timeInTurns(ctx, c, cfg, trials)
	if err != nil {
		return nil, err
	}
	baseline := slices.Index(protocols, dense)
	rows := make([]SparseRow, len(protocols))
	for i, p := range protocols {
		rows[i] = SparseRow{Neighbours: len(t.to), Size: int64(t.size), Protocol: p.name, Microseconds: seconds[i] * 1e6}
		if baseline >= 0 && seconds[i] > 0 {
			rows[i].SpeedUp = new(seconds[baseline] / seconds[i])
		}
		if cfg.Checks > 0 {
			wrong, err := countWrong(ctx, c, cfg.Checks, trials[i])
			if err != nil {
				return nil, err
			}
			rows[i].Wrong = &wrong
		}
	}
	return rows, nil
}

// timeInTurns returns the time of a call in each trial's median batch. Taking turns shares out any drift in the host's speed.
func timeInTurns(ctx context.Context, c *comm.Comm, cfg Config, trials []trial) (seconds []float64, err error) {
	// The warm-up is a batch like the others, so that it makes every link that they use.
	for _, t := range trials {
		if err := t.reset(ctx); err != nil {
			return nil, err
		}
		if _, err := timeCalls(ctx, c, max(cfg.Warmups, 1), t, SlowestRank); err != nil {
			return nil, err
		}
	}
	times := make([][batches]float64, len(trials))
	order := rand.New(rand.NewPCG(seed, seed)) // shuffled, so that no trial always finds the caches as one particular other left them
	for batch := range batches {
		for _, i := range order.Perm(len(trials)) {
			if times[i][batch], err = timeCalls(ctx, c, cfg.Iterations, trials[i], SlowestRank); err != nil {
				return nil, err
			}
		}
	}
	for _, of := range times {
		slices.Sort(of[:])
		seconds = append(seconds, of[batches/2])
	}
	return seconds, nil
}
