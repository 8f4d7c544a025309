package bench

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti/tutti/algo"
)

const (
	defaultNeighbours = 6
	allProtocols      = "all"
)

// A protocol is one of the library's, or the baseline.
type protocol struct {
	name      string
	algorithm algo.Algorithm
}

var dense = protocol{name: "dense"}

func (cfg Config) checkSparse(ranks int) error {
	switch {
	case cfg.Device != nil:
		return errors.New("sparse takes no device buffers; leave Device unset")
	case cfg.forcesAlgorithm():
		return errors.New("sparse measures several protocols; set Protocols, and not Algorithm")
	}
	for _, n := range cfg.Neighbours {
		if n < 0 || n >= ranks {
			return fmt.Errorf("a rank cannot have %d neighbours in a job of %d; give --neighbours from 0 to %d, or change --ranks", n, ranks, ranks-1)
		}
	}
	return cfg.checkFit(ranks, 1)
}

func (cfg Config) neighbours(ranks int) []int {
	if len(cfg.Neighbours) == 0 {
		return []int{min(defaultNeighbours, ranks-1)}
	}
	return cfg.Neighbours
}

// protocols returns those that the config names, once each.
func (cfg Config) protocols() ([]protocol, error) {
	if len(cfg.Protocols) == 0 {
		return everyProtocol(), nil
	}
	var chosen []protocol
	for _, text := range cfg.Protocols {
		named, err := protocolsNamed(text)
		if err != nil {
			return nil, fmt.Errorf("--protocol: %w", err)
		}
		for _, p := range named {
			if !slices.Contains(chosen, p) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen, nil
}

func everyProtocol() []protocol {
	every := []protocol{dense}
	for _, a := range append([]algo.Algorithm{algo.Auto}, algo.For(Sparse)...) {
		every = append(every, protocol{a.String(), a})
	}
	return every
}

func protocolsNamed(text string) ([]protocol, error) {
	choices := []string{allProtocols}
	for _, p := range everyProtocol() {
		choices = append(choices, p.name)
	}
	name, _, hasParameters := strings.Cut(text, ",")
	name = strings.ToLower(strings.TrimSpace(name))
	switch {
	case !slices.Contains(choices, name):
		return nil, fmt.Errorf("%q is not a sparse protocol; choose from %v", name, choices)
	case hasParameters && (name == allProtocols || name == dense.name):
		return nil, fmt.Errorf("%s takes no parameters; leave them out of %q", name, text)
	case name == allProtocols:
		return everyProtocol(), nil
	case name == dense.name:
		return []protocol{dense}, nil
	}
	a, err := algo.Parse(text)
	return []protocol{{a.String(), a}}, err
}
