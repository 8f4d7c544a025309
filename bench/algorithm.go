package bench

import (
	"errors"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

// algorithmOfCalls turns auto into the zero value, so that the calls are exactly those of a program that names no algorithm.
func (cfg Config) algorithmOfCalls() algo.Algorithm {
	if cfg.Algorithm == algo.Auto {
		return algo.Algorithm{}
	}
	return cfg.Algorithm
}

// forcesAlgorithm is false if the choice is left to the library.
func (cfg Config) forcesAlgorithm() bool { return sched.Algorithm(cfg.Algorithm).Forced() }

// checkAlgorithm returns the error that the longest call would get for the forced algorithm. It needs no communicator.
func (cfg Config) checkAlgorithm(v variant, ranks int) error {
	switch {
	case !cfg.forcesAlgorithm():
		return nil
	case v.name == sendRecv:
		return errors.New("sendrecv has no algorithms; leave it out")
	}
	query := sched.Query{Collective: v.kind, Ranks: ranks, Uneven: v.uneven, Bytes: cfg.blockBytes(v, ranks)}
	if cfg.Reproducible {
		query.Order = sched.FixedOrder
	}
	_, err := sched.Algorithm(cfg.Algorithm).Choose(query)
	return err
}

// blockBytes returns the length that an algorithm's upto is compared with in the longest call.
func (cfg Config) blockBytes(v variant, ranks int) int {
	s := v.shapeOf(cfg.lastSize(), ranks)
	longest := 0
	for i := range s.blocks {
		longest = max(longest, s.edge(i+1)-s.edge(i))
	}
	if v.name == gatherV || v.name == scatterV || v.name == allToAllV {
		return 0 // in these three, not every rank knows every length
	}
	if reduction, err := kernel.For(kernel.Op(cfg.applied(v.op)), v.typ); err == nil {
		return longest * reduction.Size
	}
	return longest * v.typ.Size()
}
