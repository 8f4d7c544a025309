package engine

import (
	"strings"
	"time"
)

const (
	// These bound the memory of a program that makes up names as it goes.
	maxRegions     = 1024
	maxRegionName  = 100
	maxRegionDepth = 16
	otherRegions   = "(other)"
)

// regions are the named parts of a program.
type regions struct {
	inside *visit
	paths  map[[2]string]string // by the outer region's, and the name
}

// A visit is one stay in a region.
type visit struct {
	path         string
	outer, inner *visit
	ended        bool
}

func (rs *regions) regionPath() string {
	if rs.inside == nil {
		return ""
	}
	return rs.inside.path
}

func (rs *regions) pathOf(name string) string {
	if len(name) > maxRegionName {
		name = strings.ToValidUTF8(name[:maxRegionName], "")
	} else if name == "" {
		name = "(unnamed)"
	}
	outer := rs.regionPath()
	path, known := rs.paths[[2]string{outer, name}]
	switch {
	case known:
		return path
	case len(rs.paths) == maxRegions || strings.Count(outer, "/") >= maxRegionDepth-1:
		return otherRegions
	case rs.paths == nil:
		rs.paths = map[[2]string]string{}
	}
	name = strings.Clone(name) // it may be part of a long text
	path = name
	if outer != "" {
		path = outer + "/" + name
	}
	rs.paths[[2]string{outer, name}] = path
	return path
}

// EnterRegion begins a region within the current one, and returns what ends it. Regions may end in any order.
func (t *Team) EnterRegion(name string) (end func()) {
	e := t.engine
	if e.observers == nil {
		return func() {}
	}
	e.lock()
	defer e.unlock()
	if e.regionPath() == otherRegions {
		return func() {} // its time is being counted
	}
	v, began := &visit{path: e.pathOf(name), outer: e.inside}, e.Clock()
	if v.outer != nil {
		v.outer.inner = v
	}
	e.inside = v
	return func() { e.locked(func() { t.endRegion(v, began) }) }
}

func (t *Team) endRegion(v *visit, began time.Duration) {
	if e := t.engine; !v.ended {
		e.leaveRegion(v)
		ev := &e.passing
		t.open(ev, "region", began, NoPeer)
		ev.Class, ev.Region, ev.Elapsed, ev.Blocked = RegionEnd, v.path, e.Clock()-began, 0
		e.emit(ev)
	}
}

func (rs *regions) leaveRegion(v *visit) {
	v.ended = true
	if v.outer != nil {
		v.outer.inner = v.inner
	}
	if v.inner != nil {
		v.inner.outer = v.outer
	} else {
		rs.inside = v.outer
	}
	v.outer, v.inner = nil, nil
}
