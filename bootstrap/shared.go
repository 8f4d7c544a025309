package bootstrap

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unique"
)

const (
	// sharedJob is the number of every shared ID, since it travels in clear and so must not depend on the secret.
	// It reads "hand\r\n\r\n", so that a web server at the address answers, and is found out, instead of waiting.
	sharedJob = 0x68616e64_0d0a0d0a
	// sharedSalt leaves out the address, which ranks may spell differently.
	sharedSalt    = "tutti shared ID"
	stretchRounds = 100_000
	maxHostName   = 253
)

// SharedID returns the ID that follows from an address and a secret, the same wherever it is computed, for ranks
// that have no way to receive one. One process listens on addr, a "host:port", and calls [Service.Serve].
// Ranks may spell the address differently, and a host name is looked up at each [Dial].
//
// Someone who records a handshake can test guesses at the secret, so it should be long and random.
func SharedID(addr, secret string, tls bool) (ID, error) {
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || port == 0 {
		return ID{}, fmt.Errorf("bootstrap: the address %q is not host:port, with a port from 1 to 65535", addr)
	}
	id := ID{job: sharedJob, tls: tls}
	ip, err := netip.ParseAddr(host)
	switch {
	case err == nil && !ip.IsUnspecified() && ip.Zone() == "":
		id.addr = netip.AddrPortFrom(ip.Unmap(), uint16(port))
	case err != nil && isHostName(host):
		id.name, id.addr = host, netip.AddrPortFrom(netip.Addr{}, uint16(port))
	default:
		return ID{}, fmt.Errorf("bootstrap: the address %q has no host that ranks can dial; give a host's name or IP address", addr)
	}
	if secret == "" {
		return ID{}, errors.New("bootstrap: the secret is empty; give every rank the same long, random one")
	}
	stretched, err := pbkdf2.Key(sha256.New, secret, []byte(sharedSalt), stretchRounds, secretSize)
	if err != nil {
		return ID{}, fmt.Errorf("bootstrap: %w", err)
	}
	id.secret = unique.Make([secretSize]byte(stretched))
	return id, nil
}

func (id ID) shared() bool { return id.job == sharedJob }

func isHostName(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
	return host != "" && len(host) <= maxHostName && strings.Trim(host, allowed) == ""
}
