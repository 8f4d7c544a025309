package bench

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
)

func TestSizes(t *testing.T) {
	sizes := func(first, last, factor, step int64) []int64 {
		return slices.Collect(Config{Collective: "allreduce", MinBytes: first, MaxBytes: last, StepFactor: factor, StepBytes: step}.sizes())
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
		"at least 2":             func(c *Config) { c.Algorithm = algo.KNomial.Radix(1) },
		"fixed order":            func(c *Config) { c.Algorithm, c.Reproducible = algo.Ring, true },
		"has no algorithms":      func(c *Config) { c.Collective, c.Algorithm = sendRecv, algo.Ring },
		"exscan has no avg":      func(c *Config) { c.Collective, c.Ops = "exscan", []op.Op{op.Avg} },
		"float32 has no lor":     func(c *Config) { c.Ops = []op.Op{op.LogicalOr} },
		"a value and an index":   func(c *Config) { c.Ops = []op.Op{op.Sum, op.MinLoc} },
		"cannot check":           func(c *Config) { c.Ops = []op.Op{op.PreMulSum[float32](2)} },
		"give -d and -o":         func(c *Config) { c.Types = nil },
		"bruck has no reduce":    func(c *Config) { c.Algorithm = algo.Bruck },
		"change -d or -o":        func(c *Config) { c.Types, c.Ops = []datatype.Type{datatype.Complex64}, []op.Op{op.Min} },
	} {
		cfg := DefaultConfig("reduce")
		require.NoError(t, cfg.Check(4))
		spoil(&cfg)
		assert.ErrorContains(t, cfg.Check(4), want)
	}
}

func TestCheckRefusesTheAlgorithmsThatACallWould(t *testing.T) {
	algorithms := []algo.Algorithm{algo.KNomial.Radix(8), algo.Pipelined.Radix(3).Segment(64)}
	for _, a := range algo.All() {
		algorithms = append(algorithms, a, a.UpTo(0), a.UpTo(511), a.UpTo(512), a.UpTo(1199), a.UpTo(1200))
	}
	commtest.Run(t, 4, func(_ context.Context, c *comm.Comm) error {
		if c.Rank() != 0 {
			return nil
		}
		for _, name := range slices.DeleteFunc(Collectives(), func(name string) bool { return name == sendRecv }) {
			cfg := quick(name, 600)
			cfg.Types, cfg.Wide = []datatype.Type{datatype.Half}, true
			v := variant{collective: collectiveNamed(name), typ: datatype.Half, op: op.Sum}
			for _, cfg.Reproducible = range []bool{false, true} {
				s, err := newBufferSet(c, cfg, v)
				if err != nil {
					return err
				}
				b, shape := s.(*buffers[datatype.Float16, []datatype.Float16]), v.shapeOf(cfg.lastSize(), 4)
				dst, src := b.operands(shape, false)
				for _, cfg.Algorithm = range algorithms {
					_, err := c.Prepare(b.collectiveCall(shape, dst, src).Using(cfg.Algorithm))
					assert.Equal(t, err == nil, cfg.Check(4) == nil, "%+v: %v", cfg, err)
				}
			}
		}
		return nil
	})
}
