package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/profile"
)

// A decoder checks each entry of a list before it takes the next. So it knows where a bad one is,
// and a file of empty entries cannot take a hundred times its length in memory.
type decoder struct {
	*json.Decoder
	text  *window
	start int64 // offset of the value being decoded, for errors

	header             header
	highest            int // of the ranks and peers so far; a tool that sorts keys puts the size after them
	lastRank, lastPeer int // -1 at the start of their lists
	summary            *Summary
}

func newDecoder(stream io.Reader) *decoder {
	text := &window{stream: stream, limit: maxEntryBytes}
	return &decoder{Decoder: json.NewDecoder(text), text: text, lastRank: -1, summary: newSummary()}
}

// job reads all that follows the opening brace.
func (d *decoder) job() error {
	header := map[string]any{"format": &d.header.format, "version": &d.header.version, "size": &d.header.size}
	err := d.members(d.field(func(name string) error {
		d.beginEntry()
		switch {
		case name == "ranks":
			return d.within('[', "a list", d.addRank)
		case header[name] == nil:
			return d.skip()
		}
		err := d.Decode(header[name])
		if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err == nil || wrongType {
			return d.header.checkSoFar()
		}
		return err
	}))
	if err != nil {
		return err
	}
	d.start = d.InputOffset()
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the profile")
	}
	if err := d.header.check(); err != nil || d.highest < d.header.size {
		return err
	}
	return refusal(fmt.Sprintf("is damaged: a job of size %d has no rank %d; %s", d.header.size, d.highest, getItAgain))
}

// beginEntry discards the text so far, and returns the offset at which the next entry starts.
func (d *decoder) beginEntry() int64 {
	d.start = d.InputOffset()
	d.text.advance(d.start)
	return d.start
}

func (d *decoder) addRank() error {
	var r profile.Rank
	start := d.beginEntry()
	if err := d.rank(&r); err != nil {
		return err
	}
	d.start = start
	if err := cmp.Or(d.checkRank("rank", r.Rank, &d.lastRank), checkAmounts(int64(r.Wall))); err != nil {
		return err
	}
	return d.summary.add(r)
}

func (d *decoder) rank(r *profile.Rank) error {
	plain := map[string]any{
		"rank": &r.Rank, "host": &r.Host, "start": &r.Start, "wallNs": &r.Wall, "state": &r.State, "failure": &r.Failure,
	}
	d.lastPeer = -1
	return d.within('{', "an object", d.field(func(field string) error {
		switch {
		case plain[field] != nil:
			return d.value(plain[field])
		case field == "command":
			return decodeList(d, &r.Command, func(string) error { return nil })
		case field == "records":
			return decodeList(d, &r.Records, checkRecord)
		case field == "regions":
			return decodeList(d, &r.Regions, checkRegion)
		case field == "peers":
			return decodeList(d, &r.Peers, d.checkPeer)
		}
		return d.skip()
	}))
}

func (d *decoder) checkPeer(p profile.Peer) error {
	return cmp.Or(d.checkRank("peer", p.Rank, &d.lastPeer),
		checkAmounts(p.Sent, p.SentBytes, p.Received, p.ReceivedBytes, p.LinkBytes, int64(p.Waited)))
}

// checkRank checks that a rank is in the job and follows last, which it then replaces.
func (d *decoder) checkRank(role string, rank int, last *int) error {
	previous := *last
	*last, d.highest = rank, max(d.highest, rank)
	switch size := d.header.size; {
	case rank < 0 || rank >= bootstrap.MaxRanks:
		return fmt.Errorf("a job has no %s %d", role, rank)
	case size > 0 && rank >= size:
		return fmt.Errorf("a job of size %d has no %s %d", size, role, rank)
	case rank <= previous:
		return fmt.Errorf("%s %d follows %[1]s %[3]d, but they must ascend", role, rank, previous)
	}
	return nil
}

func checkRecord(r profile.Record) error {
	if r.Call == "" {
		return errors.New(`a record has no "call"`)
	}
	return checkAmounts(r.Size, r.Count, r.Failed, r.Bytes, int64(r.Time), int64(r.Least), int64(r.Most))
}

func checkRegion(r profile.Region) error {
	if r == (profile.Region{}) {
		return errors.New("a region is empty")
	}
	return checkAmounts(r.Count, int64(r.Time))
}

func checkAmounts(amounts ...int64) error {
	for _, amount := range amounts {
		if amount < 0 {
			return fmt.Errorf("a count, size or time in this entry is negative (%d)", amount)
		}
	}
	return nil
}

func decodeList[T any](d *decoder, list *[]T, check func(T) error) error {
	return d.within('[', "a list", func() error {
		var entry T
		if err := d.value(&entry); err != nil {
			return err
		}
		if len(*list) == maxListEntries {
			return fmt.Errorf("this list is over the limit of %d entries", maxListEntries)
		}
		err := check(entry)
		*list = append(*list, entry)
		return err
	})
}

// field returns a function that reads one member of an object: its name, and then its value with the given function.
func (d *decoder) field(value func(name string) error) func() error {
	return func() error {
		token, err := d.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		return value(name)
	}
}

// within calls each for every member of a list or an object. A null has none.
func (d *decoder) within(opening json.Delim, kind string, each func() error) error {
	d.start = d.InputOffset()
	if token, err := d.Token(); err != nil || token == nil {
		return err
	} else if token != opening {
		return errors.New("this should be " + kind)
	}
	return d.members(each)
}

func (d *decoder) members(each func() error) error {
	for d.More() {
		if err := each(); err != nil {
			return err
		}
	}
	_, err := d.Token()
	return err
}

func (d *decoder) value(into any) error {
	d.start = d.InputOffset()
	err := d.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field != "" {
			return fmt.Errorf("the %q of this entry cannot be a JSON %s", wrong.Field, wrong.Value)
		}
		return fmt.Errorf("this cannot be a JSON %s", wrong.Value)
	}
	return err
}

func (d *decoder) skip() error { return d.value(new(ignored)) }

// ignored takes any value, and keeps no copy.
type ignored struct{}

func (ignored) UnmarshalJSON([]byte) error { return nil }
