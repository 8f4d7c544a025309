package tuning

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Shape is what the best algorithm depends on, apart from the call. It is the same on all ranks of a communicator.
type Shape struct {
	Ranks, Hosts   int
	Shared         bool // every pair of ranks shares memory
	Oversubscribed bool // some machine of the job is oversubscribed: it has more ranks than CPUs for them
}

// String returns the shape as it heads a section.
func (s Shape) String() string {
	links, crowded := "network", "no"
	if s.Shared {
		links = "shm"
	}
	if s.Oversubscribed {
		crowded = "yes"
	}
	return fmt.Sprintf("[ranks=%d hosts=%d links=%s crowded=%s]", s.Ranks, s.Hosts, links, crowded)
}

const likeShape = "[ranks=4 hosts=1 links=shm crowded=no]"

// ParseShape is the reverse of [Shape.String].
func ParseShape(line string) (Shape, error) {
	inside, closed := strings.CutSuffix(strings.ToLower(strings.TrimPrefix(line, "[")), "]")
	if !closed {
		return Shape{}, errors.New("the shape does not end in ]; write it on a line of its own, as in " + likeShape)
	}
	var s Shape
	seen := map[string]bool{}
	for field := range strings.FieldsSeq(regexp.MustCompile(`\s*=\s*`).ReplaceAllString(inside, "=")) {
		key, value, _ := strings.Cut(field, "=")
		if seen[key] {
			return Shape{}, fmt.Errorf("the shape gives %s twice; remove one", key)
		}
		seen[key] = true
		if err := s.set(key, value); err != nil {
			return Shape{}, err
		}
	}
	for _, key := range []string{"ranks", "hosts", "links", "crowded"} {
		if !seen[key] {
			return Shape{}, fmt.Errorf("the shape lacks %s; give all four parts, as in %s", key, likeShape)
		}
	}
	if s.Hosts > s.Ranks {
		return Shape{}, fmt.Errorf("%d ranks cannot be on %d hosts; count only the hosts that have a rank", s.Ranks, s.Hosts)
	}
	return s, nil
}

func (s *Shape) set(key, value string) (err error) {
	switch key {
	case "ranks":
		s.Ranks, err = parseCount(key, value)
	case "hosts":
		s.Hosts, err = parseCount(key, value)
	case "links":
		s.Shared, err = parseEither(key, value, "shm", "network")
	case "crowded":
		s.Oversubscribed, err = parseEither(key, value, "yes", "no")
	default:
		err = fmt.Errorf("a shape has no %.40q; write it as in %s", key, likeShape)
	}
	return err
}

func parseCount(key, value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s is %.40q; give a whole number from 1", key, value)
	}
	return n, nil
}

func parseEither(key, value, yes, no string) (bool, error) {
	if value != yes && value != no {
		return false, fmt.Errorf("%s is %.40q; give %s or %s", key, value, yes, no)
	}
	return value == yes, nil
}
