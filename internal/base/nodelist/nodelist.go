// Package nodelist reads Slurm's lists of hosts, such as "login,gpu[001-004,007]" and "r[1-2]-n[01-02]".
package nodelist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// errTooMany is wrapped by the error for a list that is well formed but over the limit.
var errTooMany = errors.New("too many hosts")

// maxName is the longest name in DNS. With the limit on their number, it bounds the memory that a list can ask for.
const maxName = 253

// A pattern is one item of a list: texts[0], a number from groups[0], texts[1], and so on.
type pattern struct {
	texts  []string
	groups [][]span
}

// A span is the numbers from first to last, padded with zeros to a width.
type span struct {
	first, last uint64
	width       int
}

// First returns the first host of a list, however many it has.
func First(list string) (string, error) {
	patterns, err := parse(list)
	if err != nil {
		return "", err
	}
	p := patterns[0]
	name := p.texts[0]
	for i, group := range p.groups {
		name += fmt.Sprintf("%0*d%s", group[0].width, group[0].first, p.texts[i+1])
	}
	return name, nil
}

// Expand returns the hosts of a list in order, repeats included. A list of more than limit is refused without expanding it.
func Expand(list string, limit int) ([]string, error) {
	patterns, err := parse(list)
	if err != nil {
		return nil, err
	}
	var count float64 // exact up to 2^53, and cannot overflow
	for _, p := range patterns {
		count += p.count()
	}
	if count > float64(limit) {
		return nil, fmt.Errorf("%s names %w, more than %d; check its ranges", quote(list), errTooMany, limit)
	}
	hosts := make([]string, 0, int(count))
	for _, p := range patterns {
		hosts = p.appendNames(hosts, p.texts[0], 0)
	}
	return hosts, nil
}

func (p pattern) count() float64 {
	product := 1.0
	for _, group := range p.groups {
		var sum float64
		for _, s := range group {
			sum += float64(s.last-s.first) + 1
		}
		product *= sum
	}
	return product
}

// appendNames appends the names that have prefix before that group. The last group varies fastest.
func (p pattern) appendNames(names []string, prefix string, group int) []string {
	if group == len(p.groups) {
		return append(names, prefix)
	}
	for _, s := range p.groups[group] {
		for n := s.first; n <= s.last; n++ {
			names = p.appendNames(names, fmt.Sprintf("%s%0*d%s", prefix, s.width, n, p.texts[group+1]), group+1)
		}
	}
	return names
}

func isSeparator(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// parse returns at least one pattern.
func parse(list string) ([]pattern, error) {
	var patterns []pattern
	for rest := strings.TrimLeftFunc(list, isSeparator); rest != ""; rest = strings.TrimLeftFunc(rest, isSeparator) {
		p, after, err := cutPattern(rest)
		if err != nil {
			return nil, fmt.Errorf("%s has %w", quote(list), err)
		}
		patterns, rest = append(patterns, p), after
	}
	if len(patterns) == 0 {
		return nil, fmt.Errorf("%s names no host; give a list such as node[1-4]", quote(list))
	}
	return patterns, nil
}

func cutPattern(text string) (p pattern, rest string, err error) {
	longest := 0
	for {
		end := strings.IndexFunc(text, func(r rune) bool { return r == '[' || r == ']' || isSeparator(r) })
		if end < 0 {
			end = len(text)
		}
		p.texts, text = append(p.texts, text[:end]), text[end:]
		longest += end
		if longest > maxName {
			return p, "", fmt.Errorf("a name of over %d characters; put commas between hosts", maxName)
		}
		if strings.HasPrefix(text, "]") {
			return p, "", errors.New("a ] with no [ before it; write ranges as in node[1-4]")
		}
		if !strings.HasPrefix(text, "[") {
			return p, text, nil
		}
		inside, after, closed := strings.Cut(text[1:], "]")
		if !closed || strings.Contains(inside, "[") {
			return p, "", errors.New("a [ with no ] after it; write ranges as in node[1-4]")
		}
		var group []span
		digits := 0
		for item := range strings.SplitSeq(inside, ",") {
			s, err := parseSpan(strings.TrimSpace(item))
			if err != nil {
				return p, "", err
			}
			group, digits = append(group, s), max(digits, s.width, len(strconv.FormatUint(s.last, 10)))
		}
		p.groups, text, longest = append(p.groups, group), after, longest+digits
	}
}

func parseSpan(text string) (span, error) {
	low, high, isRange := strings.Cut(text, "-")
	if !isRange {
		high = low
	}
	first, lowErr := strconv.ParseUint(low, 10, 63)
	last, highErr := strconv.ParseUint(high, 10, 63)
	switch err := errors.Join(lowErr, highErr); {
	case errors.Is(err, strconv.ErrSyntax):
		return span{}, fmt.Errorf("%s in brackets; give numbers and ranges, as in node[1,3-4]", quote(text))
	case err != nil:
		return span{}, fmt.Errorf("too large a number in %s; check its ranges", quote(text))
	case first > last:
		return span{}, fmt.Errorf("the backwards range %s; put the lower number first", quote(text))
	}
	return span{first, last, len(low)}, nil
}

// quote keeps an error short, however long the list.
func quote(text string) string {
	const most = 80
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strconv.Quote(text)
}
