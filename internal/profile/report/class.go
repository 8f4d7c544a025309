package report

import (
	"slices"
	"strings"

	"github.com/tutti/tutti/internal/profile"
)

// A class says, as in IPM, how far a call ties its rank to others.
type class uint8

const (
	fullySynchronising  class = iota // no rank ends it before all have begun
	partlySynchronising              // it may wait for some
	asynchronous                     // it is started, and waited for later
	remote                           // it acts on another rank, which takes no part
	local
	classes
)

var classNames = [classes]string{"fully sync", "partly sync", "async", "remote", "local"}

// partlyCollective are the collectives that some rank can finish before another has begun.
var partlyCollective = []string{"broadcast", "reduce", "gather", "gatherv", "scatter", "scatterv", "scan", "exscan"}

var classOfCall = map[string]class{
	"put": remote, "get": remote, "accumulate": remote, "get-accumulate": remote,
	"probe": partlySynchronising, "finalize": fullySynchronising, "shrink": fullySynchronising,
}

func classOf(call profile.Key) class {
	known, isKnown := classOfCall[call.Call]
	switch {
	case call.Nonblocking:
		return asynchronous
	case isKnown:
		return known
	case call.Kind == "send" || call.Kind == "receive" || slices.Contains(partlyCollective, call.Call):
		return partlySynchronising
	case call.Kind == "collective":
		return fullySynchronising
	}
	return local
}

// A classSet is needed since one call can be made both blocking and nonblocking.
type classSet [classes]bool

func (s *classSet) String() string {
	var names []string
	for c, has := range s {
		if has {
			names = append(names, classNames[c])
		}
	}
	return strings.Join(names, ", ")
}
