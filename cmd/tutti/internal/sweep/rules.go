package sweep

import (
	"math"
	"slices"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// A sizeRange is one rule, and the consecutive points that its algorithm won, which may be none.
type sizeRange struct {
	rule     tuning.Rule
	outcomes []outcome
}

func (s *sweep) table() *tuning.Table {
	section := tuning.Section{Shape: s.shape}
	for _, sized := range s.ranges() {
		section.Rules = append(section.Rules, sized.rule)
	}
	return &tuning.Table{Sections: []tuning.Section{section}}
}

func (s *sweep) ranges() []sizeRange {
	var all []sizeRange
	for _, operation := range s.Operations {
		all = append(all, rangesOf(slices.DeleteFunc(slices.Clone(s.outcomes), func(o outcome) bool { return o.operation != operation }))...)
	}
	return all
}

// rangesOf merges neighbours with the same winner. It takes the outcomes of one collective, in ascending order.
func rangesOf(outcomes []outcome) []sizeRange {
	// An uneven call's length is rounded, so two may count as the same.
	outcomes = slices.CompactFunc(outcomes, func(a, b outcome) bool { return a.bytes == b.bytes })
	var found []sizeRange
	add := func(r tuning.Rule, won ...outcome) {
		if r.From >= r.Below {
			return
		}
		if len(found) == 0 || found[len(found)-1].rule.Algorithm != r.Algorithm {
			found = append(found, sizeRange{rule: r})
		}
		last := &found[len(found)-1]
		last.outcomes = append(last.outcomes, won...)
		last.rule.Below, last.rule.Beside = r.Below, tuning.GainNote(meanGain(last.outcomes))
	}
	for i, o := range outcomes {
		// The sizes that a winner does not get have a rule too, so that it replaces what an older file says of them.
		lower := tuning.Choice{Operation: o.operation, Bytes: o.bytes, Algorithm: sched.Algorithm(algo.Untuned)}.Rule(nil)
		if i > 0 {
			lower.From = tuning.Middle(outcomes[i-1].bytes, o.bytes)
		} else if o.bytes <= smallest {
			lower.From = 0
		}
		if i+1 < len(outcomes) {
			lower.Below = tuning.Middle(o.bytes, outcomes[i+1].bytes)
		}
		own, upper := lower, lower
		if o.noSmaller {
			own.From = o.bytes
		}
		if o.noLarger {
			own.Below = o.bytes + 1
		}
		lower.Below, own.Algorithm, upper.From = own.From, o.ForRule(), own.Below
		add(lower)
		add(own, o)
		add(upper)
	}
	return found
}

// meanGain returns the geometric mean.
func meanGain(outcomes []outcome) float64 {
	sum := 0.0
	for _, o := range outcomes {
		sum += math.Log(o.Gain)
	}
	return math.Exp(sum / float64(max(len(outcomes), 1)))
}
