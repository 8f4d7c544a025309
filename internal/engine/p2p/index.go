package p2p

import (
	"slices"

	"github.com/tutti/tutti/internal/base/list"
	"github.com/tutti/tutti/internal/base/pool"
)

// maxSpareQueues bounds what an index keeps for reuse.
const maxSpareQueues = 1 << 10

// An index is a first-in, first-out queue for each key. All that it does takes constant time.
// It usually holds one key, and then needs no hashing.
type index[T any] struct {
	len     int
	near    list.List[T]
	nearKey Key
	far     map[Key]*list.List[T]
	spare   pool.Of[list.List[T]]
	grown   bool // far has been large
}

// at returns the queue of a key, or nil if that is empty.
func (x *index[T]) at(key Key) *list.List[T] {
	if x.nearKey == key && x.near.Len() > 0 {
		return &x.near
	}
	if x.len == x.near.Len() {
		return nil
	}
	return x.far[key]
}

// first returns the oldest item with a key, or the zero value.
func (x *index[T]) first(key Key) (item T) {
	if queue := x.at(key); queue != nil {
		item = queue.First()
	}
	return item
}

func (x *index[T]) push(key Key, node *list.Node[T], item T) {
	queue := x.at(key)
	switch {
	case queue != nil:
	case x.near.Len() == 0:
		queue, x.nearKey = &x.near, key
	default:
		if x.far == nil {
			x.far = map[Key]*list.List[T]{}
		}
		queue = x.spare.Get()
		x.far[key], x.grown = queue, x.grown || len(x.far) > maxSpareQueues
	}
	queue.Push(node, item)
	x.len++
}

// remove takes out a node that was pushed with this key.
func (x *index[T]) remove(key Key, node *list.Node[T]) {
	queue := node.List()
	node.Remove()
	x.len--
	if queue != &x.near && queue.Len() == 0 {
		delete(x.far, key)
		x.spare.Put(queue, maxSpareQueues)
		if x.grown && len(x.far) == 0 {
			x.far, x.grown = nil, false // a map never shrinks
		}
	}
}

// appendTo appends all items to a slice.
func (x *index[T]) appendTo(items []T) []T {
	items = slices.AppendSeq(items, x.near.All)
	for _, queue := range x.far {
		items = slices.AppendSeq(items, queue.All)
	}
	return items
}
