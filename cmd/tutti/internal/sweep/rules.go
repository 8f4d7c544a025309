package sweep

import (
	"math"
	"slices"

	"github.com/tutti/tutti/internal/engine/tuning"
)

// A stretch is a rule, and the neighbouring points that it stands for.
type stretch struct {
	rule     tuning.Rule
	outcomes []outcome
}

func (s *sweep) table() *tuning.Table {
	section := tuning.Section{Shape: s.shape}
	for _, st := range s.stretches() {
		section.Rules = append(section.Rules, st.rule)
	}
	return &tuning.Table{Sections: []tuning.Section{section}}
}

func (s *sweep) stretches() []stretch {
	var all []stretch
	for _, operation := range s.Operations {
		all = append(all, stretchesOf(slices.DeleteFunc(slices.Clone(s.outcomes), func(o outcome) bool { return o.operation != operation }))...)
	}
	return all
}

// stretchesOf takes the outcomes of one collective, in ascending order.
func stretchesOf(outcomes []outcome) []stretch {
	// An uneven call's length is rounded, so two may count as the same.
	outcomes = slices.CompactFunc(outcomes, func(a, b outcome) bool { return a.bytes == b.bytes })
	var found []stretch
	for i, o := range outcomes {
		r := tuning.Choice{Operation: o.operation, Bytes: o.bytes, Algorithm: o.Best}.Rule(nil)
		if i > 0 {
			r.From = tuning.Middle(outcomes[i-1].bytes, o.bytes)
			found[len(found)-1].rule.Below = r.From
		} else if o.bytes <= smallest {
			r.From = 0
		}
		if i == 0 || o.Best != outcomes[i-1].Best {
			found = append(found, stretch{rule: r})
		}
		last := &found[len(found)-1]
		last.outcomes = append(last.outcomes, o)
		last.rule.Below, last.rule.Beside = r.Below, tuning.GainNote(meanGain(last.outcomes))
	}
	return found
}

// meanGain is geometric.
func meanGain(outcomes []outcome) float64 {
	sum := 0.0
	for _, o := range outcomes {
		sum += math.Log(o.Gain)
	}
	return math.Exp(sum / float64(len(outcomes)))
}
