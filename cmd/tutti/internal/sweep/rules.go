package sweep

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine/tuning"
)

// A sizeRange is one rule, and the consecutive points that its algorithm won.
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
	for i, o := range outcomes {
		r := tuning.Choice{Operation: o.operation, Bytes: o.bytes, Algorithm: o.Best}.Rule(nil)
		if i > 0 {
			r.From = tuning.Middle(outcomes[i-1].bytes, o.bytes)
			found[len(found)-1].rule.Below = r.From
		} else if o.bytes <= smallest {
			r.From = 0
		}
		if i == 0 || o.Best != outcomes[i-1].Best {
			found = append(found, sizeRange{rule: r})
		}
		last := &found[len(found)-1]
		last.outcomes = append(last.outcomes, o)
		last.rule.Below, last.rule.Beside = r.Below, tuning.GainNote(meanGain(last.outcomes))
	}
	return found
}

// meanGain returns the geometric mean.
func meanGain(outcomes []outcome) float64 {
	sum := 0.0
	for _, o := range outcomes {
		sum += math.Log(o.Gain)
	}
	return math.Exp(sum / float64(len(outcomes)))
}
