package netaddr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/tutti/tutti/internal/base/sys"
)

// ErrBusy means that all the ports that a listener may take are taken.
var ErrBusy = errors.New("no free port")

// Ports is the range of ports that a listener may take. The zero value allows any.
type Ports struct{ first, last uint16 }

func parsePorts(text string) (Ports, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first > last || first == 0 && last != 0 {
		return Ports{}, errors.New("has no port from 1 to 65535, or rising range of them, after its colon")
	}
	return Ports{uint16(first), uint16(last)}, nil
}

// Any reports whether the system may choose the port.
func (p Ports) Any() bool { return p.first == 0 }

func (p Ports) count() int { return int(p.last) - int(p.first) + 1 }

// Hold reports whether n listeners are sure to fit.
func (p Ports) Hold(n int) bool { return p.Any() || n <= p.count() }

// Try calls listen with each port in turn until it finds one that is not in use. If any port will do, it calls listen once, with 0.
func (p Ports) Try(listen func(port uint16) error) error {
	for port := int(p.first); port <= int(p.last); port++ {
		if err := listen(uint16(port)); p.Any() || !InUse(err) {
			return err
		}
	}
	busy := fmt.Sprintf("port %d is", p.first)
	if p.count() > 1 {
		busy = fmt.Sprintf("ports %d to %d are", p.first, p.last)
	}
	return fmt.Errorf("%w: %s in use; give a listen address with a free port for each rank on this host, "+
		"or with the mux transport, for each job", ErrBusy, busy)
}

// InUse reports whether err says that an address is taken.
func InUse(err error) bool { return sys.Errno(err) == syscall.EADDRINUSE }
