package list

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNodesLeaveFromAnyPlace(t *testing.T) {
	var l List[int]
	nodes := make([]Node[int], 5)
	for i := range nodes {
		l.Push(&nodes[i], i)
	}
	for i := range l.All {
		if i%2 == 0 {
			nodes[i].Remove()
		}
	}
	nodes[0].Remove() // which is in no list
	l.Push(&nodes[0], 7)
	assert.Equal(t, []int{1, 3, 7}, slices.Collect(l.All))
	assert.Nil(t, nodes[2].List())
	assert.Equal(t, []int{1, 3, 7, 0, 0}, []int{l.Pop(), l.Pop(), l.Pop(), l.First(), l.Len()})
}
