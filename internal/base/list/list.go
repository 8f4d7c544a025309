// Package list is a doubly linked list whose nodes lie inside its items, so that it never allocates.
package list

// A List holds items in the order in which they were pushed. The zero value is empty.
type List[T any] struct {
	head, tail *Node[T]
	len        int
}

// A Node is an item's place in one list at a time.
type Node[T any] struct {
	prev, next *Node[T]
	list       *List[T]
	item       T
}

// Len returns the number of items.
func (l *List[T]) Len() int { return l.len }

// Push appends an item, whose node must be in no list.
func (l *List[T]) Push(n *Node[T], item T) {
	n.list, n.prev, n.item = l, l.tail, item
	if l.head == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
	l.len++
}

// First returns the oldest item, or the zero value if there is none.
func (l *List[T]) First() (item T) {
	if l.head != nil {
		item = l.head.item
	}
	return item
}

// Pop removes and returns the oldest item, which must exist.
func (l *List[T]) Pop() T {
	n := l.head
	n.Remove()
	return n.item
}

// All yields the items, oldest first. The loop may remove the item that it has been given, but no other.
func (l *List[T]) All(yield func(T) bool) {
	for n := l.head; n != nil; {
		next := n.next
		if !yield(n.item) {
			return
		}
		n = next
	}
}

// List returns the list that holds the node, or nil.
func (n *Node[T]) List() *List[T] { return n.list }

// Remove takes the node out of its list, if it is in one.
func (n *Node[T]) Remove() {
	l := n.list
	if l == nil {
		return
	}
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	n.list, n.prev, n.next = nil, nil, nil
	l.len--
}
