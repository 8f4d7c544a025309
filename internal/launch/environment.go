package launch

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job/discover"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// An environment is a list of NAME=VALUE, in which a later entry overrides an earlier.
type environment []control.RawString

// withoutDiscovery drops the settings that would compete with the launcher's ID. A join address still needs its secret.
func (e environment) withoutDiscovery() environment {
	if e.get(jobenv.JoinAddr) == "" {
		e = e.without([]string{jobenv.Secret})
	}
	return e.without([]string{jobenv.Addr, jobenv.IDFile, jobenv.Service, jobenv.Join})
}

// ownEnv returns this process's environment, without the settings of a job that it runs within.
func ownEnv() environment {
	return slices.DeleteFunc(convert[control.RawString](os.Environ()), func(entry control.RawString) bool {
		return discover.OfOuterJob(os.Getenv, nameIn(entry))
	})
}

func nameIn(entry control.RawString) string {
	name, _, _ := strings.Cut(string(entry), "=")
	return name
}

// exported returns the variables that ranks get from the launcher on any host.
func (e environment) exported() environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry control.RawString) bool {
		return !strings.HasPrefix(string(entry), "TUTTI_") && nameIn(entry) != "GOMAXPROCS"
	})
}

// forRank completes a rank's environment. It claims for this job the settings that are not among the inherited ones.
func (e environment) forRank(rank, localRank int, inherited environment) environment {
	settings := []string{jobenv.ID}
	for _, entry := range e.exported().without([]string{jobenv.Size}) {
		if name := nameIn(entry); e.get(name) != inherited.get(name) {
			settings = append(settings, name)
		}
	}
	e = e.with(jobenv.Rank, strconv.Itoa(rank)).with(jobenv.LocalRank, strconv.Itoa(localRank))
	return e.with(jobenv.Claims, discover.LauncherClaims(e.get, settings))
}

// withRequests adds the variables of -x.
func (e environment) withRequests(requests []string) (environment, error) {
	for _, request := range requests {
		name, value, isSet := strings.Cut(request, "=")
		if name == "" {
			return nil, errors.New("-x needs a variable's name; give -x NAME or -x NAME=VALUE")
		}
		if !isSet {
			value, isSet = os.LookupEnv(name)
			if !isSet {
				return nil, fmt.Errorf("-x %s: no such variable is set; export it, or give -x %[1]s=VALUE", name)
			}
		}
		e = e.with(name, value)
	}
	return e.withoutDiscovery(), nil
}

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(string(entry), name+"="); ok {
			return value
		}
	}
	return ""
}

func (e environment) with(name, value string) environment {
	return append(slices.Clip(e), control.RawString(name+"="+value))
}

func (e environment) withDefault(name, value string) environment {
	if e.get(name) != "" {
		return e
	}
	return e.with(name, value)
}

func (e environment) without(names []string) environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry control.RawString) bool { return slices.Contains(names, nameIn(entry)) })
}

// listeningOn tells the ranks to listen on addr, unless the user's listen spec names more than ports.
// It reports whether the ranks then have an address.
func (e environment) listeningOn(addr netip.Addr) (_ environment, ok bool) {
	ports := e.get(jobenv.Listen)
	if spec, _ := netaddr.Parse(ports, ""); spec.Everywhere() { // a bad value is for the ranks to report
		return e.withDefault(jobenv.Advertise, addr.String()), addr.IsValid() || e.get(jobenv.Advertise) != ""
	}
	if ports != "" && (ports[0] != ':' || strings.Count(ports, ":") > 1) {
		return e, true
	}
	host := addr.String()
	if addr.Is6() && ports != "" {
		host = "[" + host + "]"
	}
	return e.with(jobenv.Listen, host+ports), addr.IsValid()
}

// silenceLimit returns how long a rank may be silent, which applies to its host too. A bad value is for the ranks to report.
func (e environment) silenceLimit() time.Duration {
	const least, usual = 500 * time.Millisecond, time.Minute
	limit, err := time.ParseDuration(e.get(jobenv.Silence))
	if err != nil || limit != 0 && limit < least {
		return usual
	}
	return limit
}
