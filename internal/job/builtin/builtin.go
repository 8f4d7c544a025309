// Package builtin names the transports that come with tutti.
package builtin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/mux"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

// Transports returns those that a user can ask for by name.
func Transports() []transport.Transport {
	return []transport.Transport{shm.New(), tcp.New(), mux.New()}
}

// TransportChoices describes the values of TUTTI_TRANSPORT and of the --transport flag.
const TransportChoices = "auto, shm, tcp, mux, or a list such as shm,mux"

// ParseTransports returns the transports that text asks for, the preferred first.
// source is the variable or flag that it came from.
func ParseTransports(source, text string) (chosen []transport.Transport, err error) {
	if text == "" || text == "auto" {
		text = "shm,tcp"
	}
	all := Transports()
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		named := func(t transport.Transport) bool { return t.Name() == name }
		switch i := slices.IndexFunc(all, named); {
		case i < 0:
			return nil, fmt.Errorf("unknown transport %q; set %s to one of %s", text, source, TransportChoices)
		case !slices.ContainsFunc(chosen, named):
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}
