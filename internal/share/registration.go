package share

import (
	"slices"
	"sort"

	"github.com/tutti/tutti/internal/data/element"
)

type registration struct {
	buf   []byte
	reach uintptr // the furthest end of this and all earlier registrations, so that a search can ignore overlap
}

// Register lets buf be lent, and keeps it alive, until release is called. Release may be called again, and leaves
// loans standing. Registrations may overlap one another and allocated memory, which is still lent as such.
func (l *Lender) Register(buf []byte) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !supported || l.closed || len(buf) == 0 {
		return func() {}
	}
	if l.registeredSlots == nil {
		l.registeredSlots = new(slotTable)
	}
	r := &registration{buf: buf}
	l.setRegistrations(slices.Insert(l.registrations, l.registrationsUpTo(element.Address(buf)), r))
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if i := slices.Index(l.registrations, r); i >= 0 {
			l.setRegistrations(slices.Delete(l.registrations, i, i+1))
		}
		r.buf = nil // the caller may keep this function
	}
}

func (l *Lender) setRegistrations(sorted []*registration) {
	var reach uintptr
	for _, r := range sorted {
		reach = max(reach, endOf(r.buf))
		r.reach = reach
	}
	l.registrations = sorted
	l.updateAny()
}

// registrationsUpTo counts the registrations that start at or before address.
func (l *Lender) registrationsUpTo(address uintptr) int {
	return sort.Search(len(l.registrations), func(i int) bool { return element.Address(l.registrations[i].buf) > address })
}

func (l *Lender) isRegistered(buf []byte) bool {
	n := l.registrationsUpTo(element.Address(buf))
	return len(buf) > 0 && n > 0 && endOf(buf) <= l.registrations[n-1].reach
}
