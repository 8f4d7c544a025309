// Package netaddr decides where a rank listens, and what its peers dial to get there.
package netaddr

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// A Spec holds the user's listen and advertise settings for a rank. The zero value leaves every choice to tutti.
type Spec struct {
	where string // an interface's name, a CIDR block or an IP address
	ports Ports
	// Peers dial the advertised host, at the listening port plus shift.
	advertised string
	shift      int
}

// Parse reads the settings of comm.WithListen and comm.WithAdvertise. Either may be empty.
func Parse(listen, advertise string) (s Spec, err error) {
	if s.where, s.ports, err = split(listen); err != nil {
		return Spec{}, fmt.Errorf("the listen address %q %w; give an interface, a CIDR block or an IP address, "+
			"or ports, or both, as in eth1, 10.1.0.0/16, :7000 or [fd00::1]:7000-7099", listen, err)
	}
	if strings.TrimSpace(advertise) == "" {
		return s, nil
	}
	if err := s.advertise(advertise); err != nil {
		return Spec{}, fmt.Errorf("the advertised address %q %w", advertise, err)
	}
	return s, nil
}

// Everywhere reports whether the user has asked for all interfaces.
func (s Spec) Everywhere() bool {
	ip, _ := netip.ParseAddr(s.where)
	return ip.IsUnspecified()
}

// SolePort returns the port to listen on if there is exactly one, and else 0.
func (s Spec) SolePort() uint16 {
	if s.ports.count() > 1 {
		return 0
	}
	return s.ports.first
}

func (s *Spec) advertise(text string) error {
	const form = "; give the host that other ranks should dial, and perhaps a port, as in 203.0.113.5 or gateway:17000"
	host, outside, err := split(text)
	ip, ipErr := netip.ParseAddr(host)
	switch {
	case err != nil:
		return fmt.Errorf("%w%s", err, form)
	case host == "" || ip.IsUnspecified() || ip.Zone() != "" || ipErr != nil && strings.ContainsAny(host, "/:"):
		return errors.New("has no host" + form)
	case outside.Any():
	case s.ports.Any():
		return errors.New("has a port, but the listen address has none; give that the port to which this one is mapped")
	case outside.count() > 1 && outside.count() != s.ports.count():
		return fmt.Errorf("has %d ports, and the listen address %d; give the first alone", outside.count(), s.ports.count())
	case int(outside.first)+s.ports.count() > 1<<16:
		return fmt.Errorf("leaves no room for the %d ports of the listen address; give a lower port", s.ports.count())
	default:
		s.shift = int(outside.first) - int(s.ports.first)
	}
	s.advertised = host
	return nil
}

// split separates the two parts of "where:ports". An IPv6 address needs brackets only if ports follow.
func split(text string) (where string, ports Ports, err error) {
	where, portText, hasPorts := strings.TrimSpace(text), "", false
	switch {
	case strings.HasPrefix(where, "["):
		var closed bool
		where, portText, closed = strings.Cut(where[1:], "]")
		if !closed {
			return "", ports, errors.New("lacks a ]")
		}
		portText, hasPorts = strings.CutPrefix(portText, ":")
		if !hasPorts && portText != "" {
			return "", ports, errors.New("needs a colon after its ]")
		}
	case strings.Count(where, ":") == 1:
		where, portText, hasPorts = strings.Cut(where, ":")
	}
	if _, err := strconv.Atoi(where); err == nil {
		return "", ports, errors.New("needs a colon before its port")
	}
	if strings.ContainsAny(where, " ,") {
		return "", ports, errors.New("names more than one thing")
	}
	if hasPorts {
		ports, err = parsePorts(portText)
	}
	return where, ports, err
}
