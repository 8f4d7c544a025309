package recovery

import "slices"

// Sets of ranks are ascending slices.

func contains(set []int, rank int) bool {
	_, found := slices.BinarySearch(set, rank)
	return found
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func ranksExcept(size int, gone []int) []int {
	ranks := make([]int, 0, size-len(gone))
	for rank := range size {
		if !contains(gone, rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// renumber turns original numbers into those of a generation, and leaves out ranks that are not in it.
func renumber(ranks, generation []int) []int {
	var numbers []int
	for _, rank := range ranks {
		if number, found := slices.BinarySearch(generation, rank); found {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func isSet(ranks []int, size int) bool {
	last := -1
	for _, rank := range ranks {
		if rank <= last {
			return false
		}
		last = rank
	}
	return last < size
}
