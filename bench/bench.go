// Package bench times collectives over a range of sizes and checks their results, as nccl-tests does.
// The command tutti bench uses it, and a program can run it on a communicator of its own.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/base/timed"
)

// ErrWrong is wrapped by the error of a run in which some result was wrong.
var ErrWrong = errors.New("wrong results")

// A Row is the measurement of one size.
type Row struct {
	Size       int64  `json:"size"`  // bytes in the longer buffer
	Count      int64  `json:"count"` // elements in one rank's block; if the blocks are uneven, in all
	Type       string `json:"type"`
	Op         string `json:"redop"` // "none" if there is no reduction
	Root       int    `json:"root"`  // -1 if there is none
	OutOfPlace Timing `json:"outOfPlace"`
	InPlace    Timing `json:"inPlace"`
}

// A Timing is the result of calling either in place or out of place.
type Timing struct {
	Microseconds float64 `json:"timeUs"` // for one call, averaged over calls, and over ranks as [Config.Average] says
	AlgBandwidth float64 `json:"algbw"`  // Size over that time, in 10^9 bytes a second
	BusBandwidth float64 `json:"busbw"`  // AlgBandwidth, scaled to what one rank's link must carry
	Wrong        *int64  `json:"wrong"`  // elements, on all ranks; nil if nothing was checked
}

// Memory says where the buffers of a run were.
type Memory string

// The kinds of memory.
const (
	PlainMemory  Memory = "plain"  // ordinary slices
	DeviceMemory Memory = "device" // buffers of [Config.Device]
)

// A Report is the outcome of a run.
type Report struct {
	Collective   string  `json:"collective"`
	Ranks        int     `json:"ranks"`
	Algorithm    string  `json:"algorithm"`
	Memory       Memory  `json:"memory"`
	Device       *Route  `json:"device,omitempty"` // nil for slices
	Wide         bool    `json:"wide"`
	Reproducible bool    `json:"reproducible"`
	Rows         []Row   `json:"rows"`
	Wrong        int64   `json:"wrong"`
	AverageBus   float64 `json:"avgBusbw"`
}

// Run measures on c, whose ranks must all call it with the same config. All get the same report.
// If each is not nil, it is given every row as soon as that is known. If it panics or ends its goroutine, c is aborted.
// If a result is wrong, the run still ends, and its report comes with an error that wraps [ErrWrong].
func Run(ctx context.Context, c *comm.Comm, cfg Config, each func(Row)) (*Report, error) {
	if cfg.Collective == Sparse {
		return nil, errors.New("sparse exchange has a report of its own; call RunSparse")
	}
	route, err := RouteOf(ctx, c, cfg) // which checks the config
	if err != nil {
		return nil, err
	}
	variants, err := cfg.variants(c.Size())
	if err != nil {
		return nil, err
	}
	report := &Report{
		Collective: variants[0].name, Ranks: c.Size(), Algorithm: cfg.Algorithm.String(),
		Memory: PlainMemory, Device: route, Wide: cfg.Wide, Reproducible: cfg.Reproducible,
	}
	if route != nil {
		report.Memory = DeviceMemory
	}
	record := func(row Row) {
		report.add(row)
		notify(c, each, row)
	}
	for _, v := range variants {
		if err := sweep(ctx, c, cfg, v, record); err != nil {
			return nil, err
		}
	}
	if report.Wrong > 0 {
		return report, fmt.Errorf("%w: %d elements differ from the reference", ErrWrong, report.Wrong)
	}
	return report, nil
}

// notify gives a row to the caller's function, if there is one. If that panics, it aborts c so that the other ranks do not wait for ever.
func notify[R any](c *comm.Comm, each func(R), row R) {
	if each == nil {
		return
	}
	returned := false
	defer func() {
		if !returned {
			c.Abort(errors.New("its function for the benchmark's rows panicked or called runtime.Goexit"))
		}
	}()
	each(row)
	returned = true
}

func (r *Report) add(row Row) {
	r.Rows = append(r.Rows, row)
	r.AverageBus += ((row.OutOfPlace.BusBandwidth+row.InPlace.BusBandwidth)/2 - r.AverageBus) / float64(len(r.Rows))
	for _, t := range []Timing{row.OutOfPlace, row.InPlace} {
		if t.Wrong != nil {
			r.Wrong += *t.Wrong
		}
	}
}

// sweep measures one variant at every size.
func sweep(ctx context.Context, c *comm.Comm, cfg Config, v variant, record func(Row)) (err error) {
	var sets []bufferSet
	defer func() {
		for _, s := range sets {
			err = cmp.Or(err, s.release())
		}
	}()
	for range max(cfg.Aggregate, 1) {
		s, err := newBufferSet(c, cfg, v)
		if err != nil {
			return err
		}
		sets = append(sets, s)
	}
	for range max(cfg.Cycles, 1) {
		for size := range cfg.sizes() {
			row, err := measure(ctx, c, cfg, v, sets, size)
			if cfg.Timeout > 0 && ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
				return fmt.Errorf("%d bytes took longer than the %v that -T allows: %w", size, cfg.Timeout, err)
			}
			if err != nil {
				return err
			}
			record(row)
		}
	}
	return nil
}

func measure(ctx context.Context, c *comm.Comm, cfg Config, v variant, sets []bufferSet, size int64) (Row, error) {
	ctx, cancel := timed.Limit(ctx, cfg.Timeout)
	defer cancel()
	shape := v.shapeOf(size, c.Size())
	row := Row{Size: int64(shape.length) * int64(v.typ.Size()), Count: int64(shape.length), Type: v.typ.String(), Op: v.op.String(), Root: v.root}
	if !v.uneven {
		row.Count /= int64(shape.blocks)
	}
	if v.name == barrier {
		row.Type = "none"
	}
	for i, timing := range []*Timing{&row.OutOfPlace, &row.InPlace} {
		parts := make([]trial, len(sets))
		for part, s := range sets {
			parts[part] = s.trial(shape, i == 1)
		}
		trial := together(c, parts)
		if cfg.Blocking {
			trial = trial.thenBarrier(c)
		}
		if err := trial.reset(ctx); err != nil {
			return row, err
		}
		if err := trial.repeat(ctx, cfg.Warmups); err != nil {
			return row, err
		}
		seconds, err := timeCalls(ctx, c, cfg.Iterations, trial, cfg.Average)
		if err != nil {
			return row, err
		}
		seconds /= float64(len(sets))
		timing.Microseconds = seconds * 1e6
		if seconds > 0 {
			timing.AlgBandwidth = float64(row.Size) / seconds / 1e9
			timing.BusBandwidth = timing.AlgBandwidth * v.busFactor(c.Size())
		}
		if cfg.Checks > 0 && v.name != barrier {
			wrong, err := countWrong(ctx, c, cfg.Checks, trial)
			if err != nil {
				return row, err
			}
			timing.Wrong = &wrong
		}
	}
	return row, nil
}
