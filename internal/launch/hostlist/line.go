package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/base/nodelist"
)

const maxSlots = 1 << 20

var errTooManyHosts = fmt.Errorf("the list has more than %d hosts; check its ranges", maxHosts)

var (
	// Names go on ssh's command line, and from there perhaps into a ProxyCommand, so they may hold no shell metacharacter.
	hostName    = regexp.MustCompile(`^\w[\w.-]*$`)
	userName    = regexp.MustCompile(`^\w[\w.@-]*$`)
	addressName = regexp.MustCompile(`^[[:xdigit:]:.]+(%[\w.-]+)?$`)
	numeric     = regexp.MustCompile(`^[\d.]+$`)
	looseSign   = regexp.MustCompile(` ?([=,]) ?`)
	entryText   = regexp.MustCompile(`(\[[^\]]*|[^,])+`) // up to a comma that is outside brackets
)

// addLine reads hosts with commas between them and then settings that apply to them all, or else a scheduler's line.
func (l *list) addLine(line string) error {
	if strings.ContainsRune(line, 0) {
		return errors.New("this is not plain text; save the file as UTF-8")
	}
	if strings.Count(line, ",") > maxHosts { // checked first, since splitting takes forty times the line's length in memory
		return errTooManyHosts
	}
	words := strings.Fields(looseSign.ReplaceAllString(strings.Join(strings.Fields(line), " "), "$1"))
	if len(words) == 0 {
		return nil
	}
	if len(words) > 1 && !strings.Contains(line, "=") {
		return l.addColumns(words)
	}
	common, err := parseSettings(words[1:])
	if err != nil {
		return err
	}
	if strings.Trim(words[0], ",") == "" && len(words) > 1 {
		return errors.New("settings with no host; start with its name, as in node1 slots=4")
	}
	return l.addEntries(words[0], common)
}

func (l *list) addEntries(word string, common Host) error {
	for _, entry := range entryText.FindAllString(word, -1) {
		if err := l.addEntry(entry, common); err != nil {
			return err
		}
	}
	return nil
}

// settingNames gives our name for each of Open MPI's and Hydra's.
var settingNames = map[string]string{
	"slots": "slots", "cpu": "slots", "count": "slots",
	"max_slots": "max_slots", "max_cpu": "max_slots", "max_count": "max_slots",
	"slots_max": "max_slots", "cpu_max": "max_slots", "count_max": "max_slots",
	"user": "user", "username": "user", "user_name": "user", "port": "port",
}

func settingName(key string) string {
	return settingNames[strings.ReplaceAll(strings.ToLower(key), "-", "_")]
}

const portAdvice = "give a port in ssh's configuration or with --ssh 'ssh -p PORT'"

func parseSettings(words []string) (h Host, err error) {
	for _, word := range words {
		key, value, isSetting := strings.Cut(word, "=")
		var count *int
		switch key = settingName(key); {
		case !isSetting:
			return h, unexpected(word)
		case key == "user" && h.User == "" && userName.MatchString(value):
			h.User = value
			continue
		case key == "slots":
			count = &h.Slots
		case key == "max_slots":
			count = &h.MaxSlots
		case key == "port":
			return h, fmt.Errorf("a list of hosts cannot set %.80q; %s", word, portAdvice)
		default:
			return h, fmt.Errorf("unknown setting %.80q; keep slots=, max_slots= and one user=, "+
				"and choose an interface with --listen", word)
		}
		if *count != 0 {
			return h, fmt.Errorf("%s is given twice; keep one", key)
		}
		if *count, err = parseSlots(value); err != nil {
			return h, err
		}
	}
	return h, nil
}

func unexpected(word string) error {
	return fmt.Errorf("unexpected %.80q after the host; give one host a line or commas between hosts, "+
		"and slots as in node1:4 or node1 slots=4", word)
}

// setBareSlots takes a number that does not say what it counts, and so may have been meant as ssh's port.
func (h *Host) setBareSlots(entry, number string) (err error) {
	const mostCPUs = 1024
	switch h.Slots, err = parseSlots(number); {
	case h.Slots > mostCPUs:
		return fmt.Errorf("the number in %.80q counts slots, but looks like a port; %s, or write slots=%d", entry, portAdvice, h.Slots)
	case h.Slots == 22 || h.Slots == 222:
		h.Warning = fmt.Sprintf("%.80q is taken as %d slots, not as a port; %s, or write slots=%[2]d", entry, h.Slots, portAdvice)
	}
	return err
}

func parseSlots(text string) (int, error) {
	slots, err := strconv.Atoi(text)
	if err != nil || slots < 1 || slots > maxSlots {
		return 0, fmt.Errorf("%.80q is not a number of slots; give a whole number from 1 to %d, or leave the host out", text, maxSlots)
	}
	return slots, nil
}

// addEntry reads [USER@]NAMES[:SLOTS]. h holds the line's settings.
func (l *list) addEntry(entry string, h Host) error {
	if at := strings.LastIndexByte(entry, '@'); at >= 0 {
		h.User, entry = entry[:at], entry[at+1:]
		if !userName.MatchString(h.User) {
			return fmt.Errorf("%.80q is not a user name; write a host and its user as in ada@node1", h.User)
		}
	}
	pattern, slots, hasSlots := cutSlots(entry)
	if hasSlots {
		if h.Slots != 0 {
			return fmt.Errorf("%.80q has its slots both after a colon and beside it; keep one", entry)
		}
		if err := h.setBareSlots(entry, slots); err != nil {
			return err
		}
	}
	h.Slots = cmp.Or(h.Slots, h.MaxSlots, 1)
	if h.MaxSlots != 0 && h.MaxSlots < h.Slots {
		return fmt.Errorf("max_slots=%d is less than the %d slots; raise it, or leave it out", h.MaxSlots, h.Slots)
	}
	names, err := expand(pattern)
	if err != nil {
		return err
	}
	if l.mentions+len(names) > maxHosts {
		return errTooManyHosts
	}
	for _, h.Name = range names {
		l.add(h)
	}
	return nil
}

// cutSlots leaves alone the colons of an IPv6 address.
func cutSlots(entry string) (pattern, slots string, found bool) {
	colon := strings.LastIndexByte(entry, ':')
	if _, isAddress := address(entry); isAddress || colon <= strings.LastIndexByte(entry, ']') {
		return entry, "", false
	}
	return entry[:colon], entry[colon+1:], true
}

// address returns text without its brackets, and whether that is an IP address.
func address(text string) (string, bool) {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	_, err := netip.ParseAddr(text)
	return text, err == nil && addressName.MatchString(text)
}

func expand(pattern string) ([]string, error) {
	if name, isAddress := address(pattern); isAddress {
		return []string{name}, nil
	}
	if pattern == "" || strings.Contains(pattern, ":") {
		return nil, fmt.Errorf("%.80q is not a host; write a host and its slots as in node1:4 or [fd00::1]:4", pattern)
	}
	names, err := nodelist.Expand(pattern, maxHosts)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !hostName.MatchString(name) {
			return nil, fmt.Errorf("%.80q is not a host name; use letters, digits, dots and hyphens, with no hyphen first, "+
				"and give slots as in node1:4", name)
		}
		if _, isAddress := address(name); numeric.MatchString(name) && !isAddress {
			return nil, fmt.Errorf("%.80q is neither a host name nor an address; give slots as in node1:4", name)
		}
	}
	return names, nil
}
