package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tutti/tutti/internal/profile"
)

// A decoder checks each entry of a list before it takes the next. So it knows where a bad one is,
// and a file of hollow entries cannot take a hundred times its length in memory. Its JSON is well formed.
type decoder struct {
	*json.Decoder
	size  int
	start int64 // of the value at fault
}

func (d *decoder) job(job *profile.Job) error {
	return d.object(func(field string) error {
		if field != "ranks" {
			return d.skip()
		}
		return decodeList(d, &job.Ranks, d.rank, func(r profile.Rank) error {
			previous := -1
			if n := len(job.Ranks); n > 0 {
				previous = job.Ranks[n-1].Rank
			}
			return cmp.Or(d.checkRank("rank", r.Rank, previous), checkAmounts(int64(r.Wall)))
		})
	})
}

func (d *decoder) rank(r *profile.Rank) error {
	plain := map[string]any{
		"rank": &r.Rank, "host": &r.Host, "command": &r.Command, "start": &r.Start, "wallNs": &r.Wall, "state": &r.State, "failure": &r.Failure,
	}
	return d.object(func(field string) error {
		switch {
		case plain[field] != nil:
			return d.value(plain[field])
		case field == "records":
			return decodeList(d, &r.Records, func(r *profile.Record) error { return d.value(r) }, checkRecord)
		case field == "regions":
			return decodeList(d, &r.Regions, func(r *profile.Region) error { return d.value(r) }, checkRegion)
		case field == "peers":
			return decodeList(d, &r.Peers, func(p *profile.Peer) error { return d.value(p) }, func(p profile.Peer) error {
				return d.checkPeer(p, r.Peers)
			})
		}
		return d.skip()
	})
}

func (d *decoder) checkPeer(p profile.Peer, earlier []profile.Peer) error {
	previous := -1
	if len(earlier) > 0 {
		previous = earlier[len(earlier)-1].Rank
	}
	return cmp.Or(d.checkRank("peer", p.Rank, previous),
		checkAmounts(p.Sent, p.SentBytes, p.Received, p.ReceivedBytes, p.LinkBytes, int64(p.Waited)))
}

func (d *decoder) checkRank(role string, rank, previous int) error {
	switch {
	case rank < 0 || rank >= d.size:
		return fmt.Errorf("a job of size %d has no %s %d", d.size, role, rank)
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

func decodeList[T any](d *decoder, list *[]T, decode func(*T) error, check func(T) error) error {
	return d.within('[', "a list", func() error {
		var entry T
		start := d.InputOffset()
		if err := decode(&entry); err != nil {
			return err
		}
		d.start = start
		err := check(entry)
		*list = append(*list, entry)
		return err
	})
}

func (d *decoder) object(field func(name string) error) error {
	return d.within('{', "an object", func() error {
		token, err := d.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		return field(name)
	})
}

// within calls each for every member of a list or an object. A null has none.
func (d *decoder) within(opening json.Delim, kind string, each func() error) error {
	d.start = d.InputOffset()
	if token, err := d.Token(); err != nil || token == nil {
		return err
	} else if token != opening {
		return errors.New("this should be " + kind)
	}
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

func (d *decoder) skip() error { return d.value(new(json.RawMessage)) }
