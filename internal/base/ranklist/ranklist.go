// Package ranklist names sets of ranks in messages.
package ranklist

import (
	"fmt"
	"strconv"
	"strings"
)

// maxRuns keeps a message short however large the job.
const maxRuns = 32

// Format lists ascending ranks, as in "rank 3" or "ranks 1, 4-7".
func Format(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var runs []string
	for len(ranks) > 0 && len(runs) < maxRuns {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		if n > 2 {
			runs, ranks = append(runs, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1])), ranks[n:]
		} else {
			runs, ranks = append(runs, strconv.Itoa(ranks[0])), ranks[1:]
		}
	}
	list := "ranks " + strings.Join(runs, ", ")
	if len(ranks) > 0 {
		list += fmt.Sprintf(" and %d more", len(ranks))
	}
	return list
}
