package bench

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
)

const maxAggregate, maxUnalign = 1 << 16, 1 << 16

// Check reports what keeps the config from running on that many ranks.
func (cfg Config) Check(ranks int) error {
	c := collectiveNamed(cfg.Collective)
	switch {
	case ranks < 1:
		return fmt.Errorf("cannot run on %d ranks; give at least 1", ranks)
	case c.name == "" && cfg.Collective != Sparse:
		return fmt.Errorf("unknown collective %q; choose from %v", cfg.Collective, append(Collectives(), Sparse))
	case cfg.MinBytes < 0 || cfg.MinBytes > cfg.MaxBytes:
		return fmt.Errorf("the first size, %d bytes, is not between 0 and the last, %d; change -b or -e", cfg.MinBytes, cfg.MaxBytes)
	case cfg.StepFactor < 1 || cfg.StepFactor == 1 && cfg.StepBytes < 1:
		return errors.New("the sizes would never grow; give -f at least 2, or -i at least 1")
	case cfg.Iterations < 1:
		return fmt.Errorf("cannot time %d iterations; give -n at least 1", cfg.Iterations)
	case cfg.Warmups < 0 || cfg.Checks < 0:
		return errors.New("-w and -c are numbers of calls; give 0 or more")
	case cfg.Aggregate < 0 || cfg.Aggregate > maxAggregate:
		return fmt.Errorf("cannot aggregate %d calls; give -m from 1 to %d", cfg.Aggregate, maxAggregate)
	case cfg.Unalign < 0 || cfg.Unalign > maxUnalign:
		return fmt.Errorf("cannot skip %d elements; give -u from 0 to %d", cfg.Unalign, maxUnalign)
	case cfg.Cycles < 0 || cfg.Timeout < 0:
		return errors.New("-N and -T cannot be negative; give 0 or more")
	case cfg.Average < MeanOfRanks || cfg.Average > SlowestRank:
		return fmt.Errorf("%d is no kind of Average; give one of the constants", cfg.Average)
	case c.kind.Rooted() && (cfg.Root < AllRoots || cfg.Root >= ranks):
		return fmt.Errorf("root %d is out of range; give -r from 0 to %d, or all", cfg.Root, ranks-1)
	case cfg.Device != nil && cfg.Device.Backend() == nil:
		return errors.New("the Device is not open; get one from gpu.Open and check its error, or leave the field unset")
	case cfg.Collective == Sparse:
		return cfg.checkSparse(ranks)
	}
	return cfg.checkCollective(ranks)
}

// CheckLocal is [Config.Check] for ranks that all run on this host, and so share its memory.
func (cfg Config) CheckLocal(ranks int) error {
	if err := cfg.Check(ranks); err != nil {
		return err
	}
	return cfg.checkFit(ranks, ranks)
}

func (cfg Config) checkCollective(ranks int) error {
	switch {
	case len(cfg.Neighbours) > 0:
		return fmt.Errorf("%s has no neighbours; leave out --neighbours, or measure sparse", cfg.Collective)
	case len(cfg.Protocols) > 0:
		return fmt.Errorf("%s has no protocols; give --algo in place of --protocol, or measure sparse", cfg.Collective)
	}
	if err := cfg.checkFit(ranks, 1); err != nil {
		return err
	}
	variants, err := cfg.variants(ranks)
	if err != nil {
		return err
	}
	for _, v := range variants {
		if err := cfg.checkAlgorithm(v, ranks); err != nil {
			return fmt.Errorf("--algo: %w", err)
		}
	}
	return nil
}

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
	if v.name == "gatherv" || v.name == "scatterv" || v.name == "alltoallv" {
		return 0 // in these three, not every rank knows every length
	}
	if reduction, err := kernel.For(kernel.Op(cfg.applied(v.op)), v.typ); err == nil {
		return longest * reduction.Size
	}
	return longest * v.typ.Size()
}

// checkFit reports whether this host has the memory for the local ranks of a job. It also refuses unknown protocols.
func (cfg Config) checkFit(ranks, local int) error {
	memory := sys.Memory()
	buffers, remedies := int64(2), "-e"
	switch {
	case cfg.Device != nil && cfg.Device.Backend().GPU != nil:
		buffers = 1 // to fill and check the device's two
	case cfg.Device != nil:
		buffers = 3 // with no GPU, those two are in host memory as well
	case cfg.Collective == Sparse:
		protocols, err := cfg.protocols()
		if err != nil {
			return err
		}
		buffers, remedies = messagesHeld(protocols, ranks, slices.Max(cfg.neighbours(ranks))), "-e or --neighbours"
		if slices.ContainsFunc(protocols, protocol.forwardsWholeMessages) {
			remedies += ", or choose a --protocol that does not forward whole messages as bruckinline does"
		}
	}
	if cfg.Collective != Sparse && cfg.Aggregate > 1 {
		buffers, remedies = buffers*int64(cfg.Aggregate), "-e or -m"
	}
	switch {
	case cfg.MaxBytes <= memory/buffers/int64(local):
		return nil
	case local == 1:
		return fmt.Errorf("%d buffers of %d bytes do not fit in this host's %d; lower %s", buffers, cfg.MaxBytes, memory, remedies)
	}
	return fmt.Errorf("%d ranks with %d buffers of %d bytes do not fit in this host's %d; lower --ranks or %s",
		local, buffers, cfg.MaxBytes, memory, remedies)
}

// messagesHeld returns about how many messages' worth of memory the mean rank needs for sparse exchanges.
func messagesHeld(protocols []protocol, ranks, neighbours int) int64 {
	const garbage = 2  // the garbage collector lets the heap double
	copies := int64(3) // in the sender, the inbox, and the baseline's inbox
	if slices.ContainsFunc(protocols, protocol.forwardsWholeMessages) {
		// A call keeps the packets of every phase: half of the messages out, half in, and each rounded up to a power of two.
		copies += 2 * int64(bits.Len(uint(ranks-1)))
	}
	return garbage * (copies*int64(neighbours) + 1) // the 1 is the reference that the check compares with
}

// forwardsWholeMessages is false for the baseline, which has no algorithm to choose.
func (p protocol) forwardsWholeMessages() bool {
	choice, err := sched.Algorithm(p.algorithm).Choose(sched.Query{Collective: sched.SparseExchange})
	return err == nil && choice.Protocol.Kind == sched.ByBruckInline
}
