package bench

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/sched"
)

// checkFit reports whether this host has the memory for the local ranks of a job.
func (cfg Config) checkFit(ranks, local int) error {
	memory := sys.Memory()
	buffers, remedies := int64(2), "-e"
	if cfg.Device != nil {
		buffers = cfg.hostBuffersOfDevice()
	}
	if cfg.Collective == Sparse {
		protocols, err := cfg.protocols()
		if err != nil {
			return err
		}
		buffers, remedies = messagesHeld(protocols, ranks, slices.Max(cfg.neighbours(ranks))), "-e or --neighbours"
		if slices.ContainsFunc(protocols, protocol.forwardsWholeMessages) {
			remedies += ", or choose a --protocol that does not forward whole messages as bruckinline does"
		}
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

func (p protocol) forwardsWholeMessages() bool {
	if p == dense {
		return false
	}
	choice, err := sched.Algorithm(p.algorithm).Choose(sched.Query{Collective: sched.SparseExchange})
	return err == nil && choice.Protocol.Kind == sched.ByBruckInline
}
