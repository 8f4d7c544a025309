package hostlist

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	wholeNumber = regexp.MustCompile(`^\d+$`)
	// processors is the last column of Grid Engine's file: none, or pairs of a socket and a core.
	processors = regexp.MustCompile(`(?i)^(UNDEFINED|<NULL>|\d+,\d+(:\d+,\d+)*)$`)
)

// addColumns reads a line of several words and no setting. Schedulers write three kinds:
//
//	n1 2 all.q@n1 UNDEFINED   Grid Engine's PE_HOSTFILE
//	n1 2 n2 1                 LSF's LSB_MCPU_HOSTS
//	n1 n1 n2                  LSF's LSB_HOSTS
func (l *list) addColumns(words []string) error {
	if isGridEngine(words) {
		words = words[:2]
	}
	if at := slices.IndexFunc(words[1:], namesASetting); at >= 0 {
		return unexpected(words[1+at])
	}
	if !wholeNumber.MatchString(words[1]) {
		return l.addNames(words)
	}
	for pair := range slices.Chunk(words, 2) {
		if len(pair) == 1 || !wholeNumber.MatchString(pair[1]) {
			return fmt.Errorf("%.80q has no number of slots, unlike the host before it; give each host one, as in node1 4 node2 4", pair[0])
		}
		var h Host
		if err := h.setBareSlots(pair[0]+" "+pair[1], pair[1]); err != nil {
			return err
		}
		if err := l.addEntries(pair[0], h); err != nil {
			return err
		}
	}
	return nil
}

func (l *list) addNames(words []string) error {
	_, addresses := address(words[0])
	for _, word := range words {
		if _, isAddress := address(word); isAddress != addresses {
			return fmt.Errorf("%.80q and %.80q may be one host, as in /etc/hosts, or two; keep one, or put a comma between them", words[0], word)
		}
		if err := l.addEntries(word, Host{}); err != nil {
			return err
		}
	}
	return nil
}

func isGridEngine(words []string) bool {
	if len(words) < 3 || len(words) > 4 || !wholeNumber.MatchString(words[1]) {
		return false
	}
	_, queueHost, _ := strings.Cut(words[2], "@")
	return strings.EqualFold(firstLabel(queueHost), firstLabel(words[0])) || len(words) == 4 && processors.MatchString(words[3])
}

func firstLabel(name string) string {
	label, _, _ := strings.Cut(name, ".")
	return label
}

// namesASetting reports whether a word is a setting that has lost its = sign, as in "slots 4" or "slots:4".
func namesASetting(word string) bool {
	key, _, _ := strings.Cut(word, ":")
	return settingName(key) != ""
}
