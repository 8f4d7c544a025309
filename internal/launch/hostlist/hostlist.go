// Package hostlist reads lists of hosts as Open MPI, MPICH, Slurm, Grid Engine and LSF have them, and places ranks on them.
package hostlist

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tutti/tutti/internal/base/limitfile"
	"github.com/tutti/tutti/internal/base/plaintext"
)

const (
	maxHosts    = 1 << 16 // repeats included
	maxFileSize = 16 << 20
)

// A Host is a machine, and how many ranks it takes.
type Host struct {
	User     string // empty leaves it to ssh
	Name     string // a name, or an address without brackets
	Slots    int
	MaxSlots int    // the most ranks when oversubscribed, or 0 for no limit
	Warning  string `json:"-"` // for the user, if its entry may have been meant otherwise
}

// Destination returns the host as ssh takes it.
func (h Host) Destination() string {
	if h.User == "" {
		return h.Name
	}
	return h.User + "@" + h.Name
}

// ReadFile reads a host file. The hosts are in the order of their first mention.
func ReadFile(path string) ([]Host, error) {
	data, err := limitfile.Read(path, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host file %s: %w; give a text file with one host a line", path, err)
	}
	return parseFile(path, data)
}

func parseFile(path string, data []byte) ([]Host, error) {
	l := list{index: map[Host]int{}}
	number := 0
	for line := range strings.Lines(withoutComments(plaintext.Decode(data))) {
		number++
		if err := l.addLine(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if len(l.hosts) == 0 {
		return nil, fmt.Errorf("%s names no host; give one a line, as in node1 slots=4", path)
	}
	return l.hosts, nil
}

var comment = regexp.MustCompile(`(#|//).*|(?s:/\*.*?\*/)`)

// withoutComments keeps the numbers of the lines.
func withoutComments(text string) string {
	return comment.ReplaceAllStringFunc(text, func(c string) string { return " " + strings.Repeat("\n", strings.Count(c, "\n")) })
}

// Parse reads lists such as "a:4,b,n[1-4]:2" as one. The hosts are in the order of their first mention.
func Parse(lists ...string) ([]Host, error) {
	l := list{index: map[Host]int{}}
	text := strings.Join(lists, "\n")
	for line := range strings.Lines(text) {
		if err := l.addLine(line); err != nil {
			return nil, err
		}
	}
	if len(l.hosts) == 0 {
		return nil, fmt.Errorf("%q names no host; give a list such as a:4,b:4", text)
	}
	return l.hosts, nil
}

// A list merges the mentions of each host.
type list struct {
	hosts    []Host
	index    map[Host]int // by user and lower-case name
	mentions int
}

func (l *list) add(h Host) {
	l.mentions++
	key := Host{User: h.User, Name: strings.ToLower(h.Name)}
	i, known := l.index[key]
	if !known {
		l.index[key], l.hosts = len(l.hosts), append(l.hosts, h)
		return
	}
	first := &l.hosts[i]
	if first.MaxSlots != 0 || h.MaxSlots != 0 {
		first.MaxSlots = max(first.MaxSlots, first.Slots) + max(h.MaxSlots, h.Slots)
	}
	first.Slots += h.Slots
	first.Warning = cmp.Or(first.Warning, h.Warning)
}
