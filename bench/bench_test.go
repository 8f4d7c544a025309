package bench

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/linktest"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

func quick(collective string, size int64) Config {
	cfg := DefaultConfig(collective)
	cfg.MinBytes, cfg.MaxBytes, cfg.Iterations, cfg.Warmups = size, size, 1, 0
	return cfg
}

func run(t *testing.T, ranks int, cfg Config, options ...comm.Option) (report *Report, err error) {
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		if r, runErr := Run(ctx, c, cfg, nil); c.Rank() == 0 {
			report, err = r, runErr
		}
		return nil
	}, options...)
	return report, err
}

func TestEveryTypeAndReductionIsRight(t *testing.T) {
	for collective, rows := range map[string]int{
		allReduce: 66, reduce: 3 * 66, reduceScatter: 66, broadcast: 3 * 14, allGather: 14, allToAll: 14, sendRecv: 14, barrier: 1,
	} {
		cfg := quick(collective, 20_000)
		cfg.Types, cfg.Ops, cfg.Root = datatype.Types(), op.Ops(), AllRoots
		report, err := run(t, 3, cfg)
		require.NoError(t, err, collective)
		assert.Len(t, report.Rows, rows, collective)
	}
}

func TestInputsStayExactOnManyRanks(t *testing.T) {
	cfg := quick(allReduce, 400)
	cfg.Types, cfg.Ops = []datatype.Type{datatype.Int8, datatype.BHalf}, op.Ops()
	_, err := run(t, 140, cfg)
	require.NoError(t, err)
}

func TestColumns(t *testing.T) {
	for collective, want := range map[string]struct {
		columns string
		factor  float64
	}{
		allReduce:     {"1000 250 float32 sum -1", 1.5},
		reduce:        {"1000 250 float32 sum 0", 1},
		broadcast:     {"1000 250 float32 none 0", 1},
		"all_gather":  {"992 62 float32 none -1", 0.75},
		reduceScatter: {"992 62 float32 sum -1", 0.75},
		allToAll:      {"992 62 float32 none -1", 0.75},
		sendRecv:      {"1000 250 float32 none -1", 1},
	} {
		report, err := run(t, 4, quick(collective, 1000))
		require.NoError(t, err)
		row := report.Rows[0]
		fields := strings.Fields(row.String())
		require.Len(t, fields, 13)
		assert.Equal(t, want.columns, strings.Join(fields[:5], " "))
		assert.Equal(t, []string{"0", "0"}, []string{fields[8], fields[12]})
		for _, timing := range []Timing{row.OutOfPlace, row.InPlace} {
			assert.InEpsilon(t, float64(row.Size)/timing.Microseconds/1e3, timing.AlgBandwidth, 1e-9)
			assert.InEpsilon(t, want.factor, timing.BusBandwidth/timing.AlgBandwidth, 1e-9)
		}
		assert.InEpsilon(t, (row.OutOfPlace.BusBandwidth+row.InPlace.BusBandwidth)/2, report.AverageBus, 1e-9)
	}
}

// corrupting changes the last byte of long writes.
type corrupting struct{ transport.Link }

func (l corrupting) Write(head, body []byte) (int, error) {
	if len(body) > 1000 {
		body = slices.Clone(body)
		body[len(body)-1] ^= 0x40
	}
	return l.Link.Write(head, body)
}

func TestWrongResultsAreCaught(t *testing.T) {
	faulty := comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return corrupting{l} }))
	for _, collective := range slices.DeleteFunc(Collectives(), func(name string) bool { return name == barrier }) {
		cfg := quick(collective, 8000)
		report, err := run(t, 2, cfg, faulty)
		require.ErrorIs(t, err, ErrWrong, collective)
		assert.Positive(t, *report.Rows[0].OutOfPlace.Wrong)
		assert.Positive(t, *report.Rows[0].InPlace.Wrong)
		assert.Contains(t, report.Summary(), "FAILED")

		cfg.Checks = 0
		report, err = run(t, 2, cfg, faulty)
		require.NoError(t, err)
		assert.Contains(t, report.Rows[0].String(), "N/A")
	}
}

func TestSizes(t *testing.T) {
	sizes := func(first, last, factor, step int64) []int64 {
		return slices.Collect(Config{Collective: allReduce, MinBytes: first, MaxBytes: last, StepFactor: factor, StepBytes: step}.sizes())
	}
	assert.Equal(t, []int64{8, 32, 128}, sizes(8, 511, 4, 1))
	assert.Equal(t, []int64{0, 1, 2, 4}, sizes(0, 4, 2, 1))
	assert.Equal(t, []int64{0}, sizes(0, 0, 2, 1))
	assert.Equal(t, []int64{10, 25, 40}, sizes(10, 40, 1, 15))
	assert.Equal(t, []int64{8}, sizes(8, 64, 1<<62, 1))
}

func TestABadConfigSaysWhatToChange(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"choose from [allreduce": func(c *Config) { c.Collective = "gossip" },
		"change -b or -e":        func(c *Config) { c.MinBytes = c.MaxBytes + 1 },
		"lower -e":               func(c *Config) { c.MaxBytes = 1<<62 + 1 },
		"never grow":             func(c *Config) { c.StepFactor, c.StepBytes = 1, 0 },
		"give -n at least 1":     func(c *Config) { c.Iterations = 0 },
		"give 0 or more":         func(c *Config) { c.Checks = -1 },
		"give -r from 0 to 3":    func(c *Config) { c.Root = 4 },
		"choose --algo from":     func(c *Config) { c.Algorithm = algo.Bruck },
		"change -d or -o":        func(c *Config) { c.Types, c.Ops = []datatype.Type{datatype.Complex64}, []op.Op{op.Min} },
	} {
		cfg := DefaultConfig(reduce)
		require.NoError(t, cfg.Check(4))
		spoil(&cfg)
		assert.ErrorContains(t, cfg.Check(4), want)
	}
}
