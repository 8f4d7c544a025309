package engine

// A queue holds actions in order, without allocating.
type queue struct {
	head, tail *action
	len        int
}

func (q *queue) push(a *action) {
	a.in, a.prev = q, q.tail
	if q.head == nil {
		q.head = a
	} else {
		q.tail.next = a
	}
	q.tail = a
	q.len++
}

// pop removes the first action, which must exist.
func (q *queue) pop() *action {
	a := q.head
	q.unlink(a)
	return a
}

func (q *queue) unlink(a *action) {
	if a.prev == nil {
		q.head = a.next
	} else {
		a.prev.next = a.next
	}
	if a.next == nil {
		q.tail = a.prev
	} else {
		a.next.prev = a.prev
	}
	a.in, a.prev, a.next = nil, nil, nil
	q.len--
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
	a := q.find(fits)
	if a != nil {
		q.unlink(a)
	}
	return a
}

// takeAll moves every action that fits to another queue, and returns how many those were.
func (q *queue) takeAll(to *queue, fits func(*action) bool) (n int) {
	for next := q.head; next != nil; {
		a := next
		next = a.next
		if fits(a) {
			q.unlink(a)
			to.push(a)
			n++
		}
	}
	return n
}

func (q *queue) takeOffer(offer uint64) *action {
	return q.take(func(a *action) bool { return a.offer == offer })
}

// remove takes out an action, and reports whether it was there.
func (q *queue) remove(a *action) bool {
	held := a.in == q
	if held {
		q.unlink(a)
	}
	return held
}
