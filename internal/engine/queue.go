package engine

// A queue holds actions in order, without allocating.
type queue struct{ head, tail *action }

func (q *queue) push(a *action) {
	if q.head == nil {
		q.head = a
	} else {
		q.tail.next = a
	}
	q.tail = a
}

// pop removes the first action, which must exist.
func (q *queue) pop() *action {
	a := q.head
	q.head, a.next = a.next, nil
	return a
}

// find returns the first action that fits, or nil.
func (q *queue) find(fits func(*action) bool) *action {
	a := q.head
	for a != nil && !fits(a) {
		a = a.next
	}
	return a
}

// take removes and returns the first action that fits, or nil.
func (q *queue) take(fits func(*action) bool) *action {
	var before *action
	for a := q.head; a != nil; before, a = a, a.next {
		if !fits(a) {
			continue
		}
		if before == nil {
			return q.pop()
		}
		if before.next, a.next = a.next, nil; q.tail == a {
			q.tail = before
		}
		return a
	}
	return nil
}

// takeAll moves every action that fits to another queue, and returns how many those were.
func (q *queue) takeAll(to *queue, fits func(*action) bool) (n int) {
	all := *q
	*q = queue{}
	for all.head != nil {
		if a := all.pop(); fits(a) {
			to.push(a)
			n++
		} else {
			q.push(a)
		}
	}
	return n
}

func (q *queue) takeOffer(offer uint64) *action {
	return q.take(func(a *action) bool { return a.offer == offer })
}

func (q *queue) remove(target *action) bool {
	return q.take(func(a *action) bool { return a == target }) != nil
}
