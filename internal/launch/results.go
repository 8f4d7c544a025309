package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// A rank may have results for a file on the launcher's host, and be on another. It sends them to the supervisor through
// the relay of the bootstrap service, which every rank can reach. Each result has a connection of its own: one frame goes
// out, and an empty one comes back once the supervisor has passed the result on.

// maxResult leaves room for the message in which the supervisor passes a result on.
const maxResult = maxMessage / 2

// resultsAddress is the supervisor's number at the relay. The ranks and the collector of a profile have those before it.
func resultsAddress(ranks int) int { return ranks + 1 }

// RunWithResults is [Run] for a job whose ranks call [SendResult]. It gives take each result that arrives whole,
// one at a time and before it returns. An error from take kills the job, and is returned.
func RunWithResults[T any](ctx context.Context, job Job, take func(T) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var failure error
	err := run(ctx, job, func(encoded json.RawMessage) {
		if failure != nil {
			return
		}
		var result T
		if failure = control.Decode(encoded, &result); failure == nil {
			failure = take(result)
		}
		if failure != nil {
			cancel()
		}
	})
	return cmp.Or(failure, err)
}

// SendResult gives a plain struct to the caller of [RunWithResults] that started this rank's job, which must have formed.
// Once it has returned, the result arrives even if this rank is killed.
func SendResult(ctx context.Context, rank, ranks int, result any) error {
	id, err := control.ParseID(os.Getenv(jobenv.ID))
	if err == nil {
		err = sendResult(ctx, id, rank, ranks, result)
	}
	if err != nil {
		return fmt.Errorf("cannot send the results to the command that started the job: %w", err)
	}
	return nil
}

func sendResult(ctx context.Context, id control.ID, rank, ranks int, result any) error {
	relay, err := control.OpenRelay(ctx, id, rank)
	if err != nil {
		return err
	}
	defer func() { _ = relay.Close() }()
	conn, err := relay.Dial(ctx, resultsAddress(ranks))
	if err != nil {
		return err
	}
	defer closeWith(ctx, conn)()
	if err := control.WriteFrame(conn, result, maxResult); err != nil {
		return err
	}
	return control.ReadFrame(conn, &struct{}{}, maxResult)
}

// closeWith closes conn when ctx ends or the returned function is called.
func closeWith(ctx context.Context, conn net.Conn) func() {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}

// collectResults gives take the job's results until stop is called. It must be called before the job forms.
func (p jobSpec) collectResults(ctx context.Context, id control.ID, take func(json.RawMessage)) (stop func(), err error) {
	if !p.Results {
		return func() {}, nil
	}
	relay, err := control.OpenRelay(ctx, id, resultsAddress(p.Ranks))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
			hangUp := closeWith(ctx, conn)
			var result json.RawMessage
			if control.ReadFrame(conn, &result, maxResult) == nil { // or else its rank was killed
				take(result)
				_ = control.WriteFrame(conn, struct{}{}, maxResult) // the rank reports a failure
			}
			hangUp()
		}
	})
	return func() {
		cancel()
		_ = relay.Close() // its error is always nil
		serving.Wait()
	}, nil
}
