//go:build linux

package soak

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// A history is what the ranks of an elastic job have committed, by step.
type history map[int]commit

// add checks a rank's commit against all others, and against the step of that rank's last.
func (h history) add(c commit, last int) error {
	other, known := h[c.Step]
	before, follows := h[c.Step-1]
	after, precedes := h[c.Step+1]
	h[c.Step] = c
	switch {
	case c.Step <= last || c.Items != c.Step*itemsPerStep:
		return fmt.Errorf("a step is counted twice or in part: %+v after step %d", c, last)
	case known && other != c, follows && before.Now != c.Before, precedes && after.Before != c.Now:
		return fmt.Errorf("two histories: %+v does not fit %+v, %+v, %+v", c, before, other, after)
	}
	return nil
}

func (h history) checkWhole() error {
	for step := range h {
		if _, known := h[step-1]; !known && step > 1 {
			return fmt.Errorf("step %d is lost", step-1)
		}
	}
	return nil
}

func TestAWrongHistoryIsFound(t *testing.T) {
	first := commit{Step: 1, Items: itemsPerStep, Now: 5}
	for want, second := range map[string]commit{
		"two histories": {Step: 2, Items: 2 * itemsPerStep, Before: 6},
		"counted twice": {Step: 2, Items: 3 * itemsPerStep, Before: 5},
		"is lost":       {Step: 3, Items: 3 * itemsPerStep},
	} {
		h := history{}
		require.NoError(t, h.add(first, 0))
		require.ErrorContains(t, errors.Join(h.add(second, 1), h.checkWhole()), want)
	}
}
