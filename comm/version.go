package comm

import (
	"reflect"
	"runtime/debug"
	"strings"
)

// git archive fills this in.
const archived = "$Format:%h$"

// Version returns the version of the tutti module in this program, such as "v1.2.0",
// or the commit of a source archive, or "(devel)" if the build did not record one.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		path := strings.TrimSuffix(reflect.TypeFor[Comm]().PkgPath(), "/comm")
		for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if module.Path == path && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	if !strings.HasPrefix(archived, "$") {
		return archived
	}
	return "(devel)"
}
