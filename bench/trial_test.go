package bench

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/op"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
)

// corrupting changes the last byte of long writes.
type corrupting struct{ transport.Link }

func (l corrupting) Write(head, body []byte) (int, error) {
	if len(body) > 1000 {
		body = slices.Clone(body)
		body[len(body)-1] ^= 0x40
	}
	return l.Link.Write(head, body)
}

func corruptingTransport() comm.Option {
	return comm.WithTransports(linktest.Wrap(inproc.New(), func(l transport.Link) transport.Link { return corrupting{l} }))
}

func TestWrongResultsAreCaught(t *testing.T) {
	faulty := corruptingTransport()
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

func TestAnotherReductionIsCaught(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		for _, asked := range Ops() {
			v := variant{collective: collectiveNamed("allreduce"), typ: datatype.Int16, op: asked}
			s, err := newBufferSet(c, quick("allreduce", 200), v)
			if err != nil {
				return err
			}
			for _, done := range Ops() {
				s.(*buffers[int16, []int16]).applied = done
				wrong, err := countWrong(ctx, c, 1, s.trial(v.shapeOf(200, 3), false))
				if err != nil {
					return err
				}
				assert.Equal(t, asked != done, wrong > 0, "%s in place of %s", done, asked)
			}
		}
		return nil
	})
}

// A faulty link cannot corrupt what is never sent, so this test does: a rank's own block, or the first rank's output in an exscan.
func TestEveryElementOfTheOutputIsChecked(t *testing.T) {
	const ranks, length = 3, 60
	for name, want := range map[string]int64{
		"gather": length, "gatherv": length, "scatter": length, "scatterv": length, "reducescatterv": length,
		"scan": ranks * length, "exscan": ranks * length, "allgatherv": ranks * length, "alltoallv": ranks * length,
	} {
		commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			v := variant{collective: collectiveNamed(name), typ: datatype.Int8, op: op.Xor, root: 1}
			s, err := newBufferSet(c, quick(name, length), v)
			if err != nil {
				return err
			}
			for _, inPlace := range []bool{false, true} {
				spoilt := s.trial(v.shapeOf(length, ranks), inPlace)
				call, out := spoilt.call, s.(*buffers[int8, []int8]).out
				spoilt.call = func(ctx context.Context) error {
					err := call(ctx)
					for i := range out {
						out[i]++
					}
					return err
				}
				wrong, err := countWrong(ctx, c, 1, spoilt)
				if err != nil {
					return err
				}
				assert.Equal(t, want, wrong, "%s, in place %t", name, inPlace)
			}
			return nil
		})
	}
}

func TestBitPatternsStayVariedOnManyRanks(t *testing.T) {
	const ranks = 200
	for _, o := range slices.DeleteFunc(Ops(), func(o op.Op) bool { return !onBits(o) }) {
		long, short := integerPattern[uint64](o, ranks), integerPattern[int8](o, ranks)
		var set, unset uint64
		for i := range period {
			result := long.reduced(ranks, i)
			set, unset = set|result, unset|^result
			require.NotEqual(t, short.unwritten, short.reduced(ranks, i), o)
		}
		varied := ^uint64(0)
		if isLogical(o) {
			varied = 1
		}
		assert.Equal(t, varied, set&unset, o)
	}
}

func TestEveryCallOfAGroupIsMadeAndChecked(t *testing.T) {
	for _, collective := range []string{"allreduce", "broadcast", sendRecv} {
		cfg := quick(collective, 8000)
		single, _ := run(t, 2, cfg, corruptingTransport())
		cfg.Aggregate, cfg.Cycles, cfg.Unalign, cfg.Blocking = 3, 2, 1, true
		report, err := run(t, 2, cfg)
		require.NoError(t, err)
		assert.Len(t, report.Rows, 2*len(single.Rows))
		report, err = run(t, 2, cfg, corruptingTransport())
		require.ErrorIs(t, err, ErrWrong)
		assert.Greater(t, *report.Rows[0].InPlace.Wrong, *single.Rows[0].InPlace.Wrong, collective)
	}
}

func TestAverages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
			slow := trial{call: func(context.Context) error {
				time.Sleep([]time.Duration{2, 1, 6}[c.Rank()] * time.Second)
				return nil
			}}
			for average, want := range []float64{RankZero: 2, MeanOfRanks: 3, FastestRank: 1, SlowestRank: 6} {
				got, err := timeCalls(ctx, c, 1, slow, Average(average))
				if err != nil {
					return err
				}
				assert.InDelta(t, want, got, 0.01)
			}
			return nil
		})
	})
}
