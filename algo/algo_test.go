package algo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/sched"
)

func TestNamesRoundTrip(t *testing.T) {
	for _, a := range append(All(), Auto) {
		parsed, err := Parse(a.String())
		require.NoError(t, err)
		assert.Equal(t, a, parsed)
	}
	assert.Equal(t, "auto", Algorithm{}.String())
	_, err := Parse("fastest")
	assert.ErrorContains(t, err, `unknown algorithm "fastest": choose from [auto ring`)
}

func TestTheTableAlwaysPicksSomethingThatCanDoTheJob(t *testing.T) {
	for _, c := range sched.Collectives() {
		rules := table[c]
		require.NotEmpty(t, rules, c)
		last := rules[len(rules)-1]
		assert.Equal(t, rule{algorithm: last.algorithm}, last, "the last rule for %s has limits", c)
		for _, r := range rules {
			assert.Contains(t, For(c.String()), r.algorithm)
		}
	}
}

func TestEveryRuleIsReachedAtItsLimits(t *testing.T) {
	for c, rules := range table {
		for _, r := range rules {
			q := sched.Query{Collective: c, Ranks: r.maxRanks, Bytes: r.maxBytes, Shared: !r.network}
			if q.Ranks == 0 {
				q.Ranks = 1 << 16
			}
			if q.Bytes == 0 {
				q.Bytes = 1 << 30
			}
			assert.Equal(t, r.algorithm, Algorithm(sched.Algorithm(Auto).Resolve(q)), "%+v", q)
		}
	}
}
