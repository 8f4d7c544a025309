package discover

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// headStart is how long an address is tried alone before the next is tried beside it.
const headStart = 500 * time.Millisecond

// firstToAnswer returns the ID whose service is there and has its secret.
func firstToAnswer(ctx context.Context, ids []control.ID) (control.ID, error) {
	if len(ids) == 1 {
		return ids[0], nil
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		id  control.ID
		err error
	}
	outcomes := make(chan outcome, len(ids))
	var refusals []string
	for untried := ids; len(refusals) < len(ids); {
		var next <-chan time.Time
		if len(untried) > 0 {
			id := untried[0]
			untried, next = untried[1:], time.After(headStart)
			probes.Go(func() { outcomes <- outcome{id, probe(ctx, id)} })
		}
		select {
		case o := <-outcomes:
			refusal, ok := errors.AsType[*control.Refusal](o.err)
			if !ok || refusal.Reason != control.Unavailable {
				return o.id, o.err
			}
			refusals = append(refusals, refusal.Text)
		case <-next:
		}
	}
	return control.ID{}, unavailable("%s", strings.Join(slices.Compact(refusals), "; "))
}

func probe(ctx context.Context, id control.ID) error {
	session, err := control.Dial(ctx, id)
	if err != nil {
		return err
	}
	return session.Close()
}
