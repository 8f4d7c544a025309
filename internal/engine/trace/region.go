package trace

import (
	"strings"
	"time"

	"github.com/tutti/tutti/internal/engine/call"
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
	innermost *Region
	paths     map[[2]string]string // by the outer region's, and the name
}

// A Region is one stay in a named part of the program.
type Region struct {
	path         string
	began        time.Duration
	outer, inner *Region
	ended        bool
}

func (rs *regions) path() string {
	if rs.innermost == nil {
		return ""
	}
	return rs.innermost.path
}

func (rs *regions) pathOf(name string) string {
	if len(name) > maxRegionName {
		name = strings.ToValidUTF8(name[:maxRegionName], "")
	} else if name == "" {
		name = "(unnamed)"
	}
	outer := rs.path()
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

// EnterRegion begins a region within the current one. Regions may end in any order.
func (t *Tracer) EnterRegion(name string) *Region {
	rs := &t.regions
	if rs.path() == otherRegions {
		return &Region{ended: true} // its time is being counted
	}
	r := &Region{path: rs.pathOf(name), began: t.Clock(), outer: rs.innermost}
	if r.outer != nil {
		r.outer.inner = r
	}
	rs.innermost = r
	return r
}

// EndRegion tells of a region, unless it has ended before.
func (t *Tracer) EndRegion(g *call.Group, r *Region) {
	if r.ended {
		return
	}
	if r.outer != nil {
		r.outer.inner = r.inner
	}
	if r.inner != nil {
		r.inner.outer = r.outer
	} else {
		t.regions.innermost = r.outer
	}
	r.outer, r.inner, r.ended = nil, nil, true
	ev := &t.passing
	t.open(ev, g, "region", r.began, call.NoPeer)
	ev.Class, ev.Region, ev.Elapsed, ev.Blocked = RegionEnd, r.path, t.Clock()-r.began, 0
	t.emit(ev)
}
