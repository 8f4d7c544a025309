package comm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/op"
)

func readProfile(t *testing.T, path string) (job profile.Job) {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &job))
	return job
}

func profileOf(t *testing.T, ranks int, f func(context.Context, *comm.Comm) error, options ...comm.Option) profile.Job {
	path := filepath.Join(t.TempDir(), "job.json")
	commtest.Run(t, ranks, f, append(options, comm.WithProfile(path))...)
	job := readProfile(t, path)
	require.Len(t, job.Ranks, ranks)
	return job
}

func countOf(r profile.Rank, call string) (count int64) {
	for _, record := range r.Records {
		if record.Call == call {
			count += record.Count
		}
	}
	return count
}

func TestAProfileHasARecordForEachKindOfCall(t *testing.T) {
	job := profileOf(t, 4, func(ctx context.Context, c *comm.Comm) (err error) {
		buf := make([]byte, 2048)
		for _, n := range []int{0, 1, 1024, 2047, 2048} {
			err = errors.Join(err, c.Do(ctx, comm.AllReduce(buf[:n], buf[:n], op.Sum).Using(algo.Ring)))
		}
		for range 3 {
			end := c.Region("step")
			err = errors.Join(err, c.Do(ctx, comm.Broadcast(buf, 2).Using(algo.Flat)), c.Start(ctx, comm.Broadcast(buf, 2).Using(algo.Flat)).Wait())
			end()
		}
		return err
	})
	assert.Equal(t, profile.Job{Format: "tutti-profile", Version: 1, Size: 4, Ranks: job.Ranks}, job)
	for rank, r := range job.Ranks {
		var got []string
		for _, record := range r.Records {
			got = append(got, fmt.Sprint(record.Key, record.Count, record.Bytes))
			assert.True(t, record.Least <= record.Most && record.Most <= record.Time && record.Time <= r.Wall, "%+v", record)
		}
		assert.Equal(t, []string{
			"{allreduce collective false  ring -1 0 false} 1 0", "{allreduce collective false  ring -1 1 false} 1 1",
			"{allreduce collective false  ring -1 1024 false} 2 3071", "{allreduce collective false  ring -1 2048 false} 1 2048",
			"{broadcast collective false step flat 2 2048 false} 3 6144", "{broadcast collective true step flat 2 2048 false} 3 6144",
		}, got)
		assert.Equal(t, []profile.Region{{Name: "step", Count: 3, Time: r.Regions[0].Time}}, r.Regions)
		assert.Equal(t, []any{rank, profile.Closed, os.Args}, []any{r.Rank, r.State, r.Command})
		for _, p := range r.Peers {
			assert.Zero(t, p.Sent+p.Received, "the messages of a collective are not the program's")
		}
	}
}

func TestWhatOneRankHasSentTheOtherHasReceived(t *testing.T) {
	const ranks, rounds = 5, 60
	type message struct{ to, bytes int }
	plan := func(round, from int) message { // each round is a shift, so every rank gets one
		shift, random := round%ranks, rand.New(rand.NewPCG(uint64(round), uint64(from)))
		return message{(from + shift) % ranks, random.IntN(1 << random.IntN(21))}
	}
	eachTransport(t, func(t *testing.T, transport comm.Option) {
		job := profileOf(t, ranks, func(ctx context.Context, c *comm.Comm) error {
			reversed, err := c.Split(ctx, 0, -c.Rank())
			require.NoError(t, err)
			out, in := make([]byte, 1<<20), make([]byte, 1<<20)
			for round := 0; round < rounds && err == nil; round++ {
				m, from := plan(round, c.Rank()), (c.Rank()+ranks-round%ranks)%ranks
				switch send := comm.Send(out[:m.bytes], m.to, round); round % 4 {
				case 0:
					err = c.Do(ctx, send, comm.Recv(in[:plan(round, from).bytes], from, round))
				case 1:
					err = c.Do(ctx, send.Mode(comm.Synchronous), comm.Recv(in, comm.AnyRank, round))
				case 2:
					unwaited := c.Start(ctx, comm.Recv(in, from, round))
					err = c.Do(ctx, send)
					<-unwaited.Done()
				case 3:
					err = reversed.Do(ctx, comm.Send(out[:m.bytes], ranks-1-m.to, round), comm.Recv(in, ranks-1-from, round))
				}
			}
			return err
		}, transport)

		var want, sent, received [ranks][ranks][2]int64
		for from, r := range job.Ranks {
			for round := range rounds {
				m := plan(round, from)
				want[from][m.to][0]++
				want[from][m.to][1] += int64(m.bytes)
			}
			for _, p := range r.Peers {
				sent[from][p.Rank], received[p.Rank][from] = [2]int64{p.Sent, p.SentBytes}, [2]int64{p.Received, p.ReceivedBytes}
				assert.InDelta(t, p.SentBytes+100, p.LinkBytes, 100, "and the requests of the split")
			}
			assert.Equal(t, []int64{rounds, rounds}, []int64{countOf(r, "send"), countOf(r, "receive")})
		}
		assert.Equal(t, want, sent)
		assert.Equal(t, want, received)
	})
}

func TestLinkBytesShowWhatACollectiveMoves(t *testing.T) {
	job := profileOf(t, 4, func(ctx context.Context, c *comm.Comm) error {
		buf := make([]byte, 1<<20)
		return c.Do(ctx, comm.AllReduce(buf, buf, op.Sum).Using(algo.Ring))
	})
	for rank, r := range job.Ranks {
		for _, p := range r.Peers {
			assert.Equal(t, map[bool]int64{true: 2 * 3 << 18}[p.Rank == (rank+1)%4], p.LinkBytes)
		}
	}
}

func TestAProfileIsBoundedAndStillCountsAll(t *testing.T) {
	const regions, sizes = 1000, 12
	r := profileOf(t, 1, func(ctx context.Context, c *comm.Comm) (err error) {
		buf := make([]byte, 1<<sizes)
		for i := range regions {
			end := c.Region(fmt.Sprint(i))
			for size := range sizes {
				err = errors.Join(err, c.Do(ctx, comm.Broadcast(buf[:1<<size], 0)))
			}
			end()
		}
		return err
	}).Ranks[0]
	require.Len(t, r.Records, 8192+1)
	assert.Equal(t, profile.Key{Call: "broadcast", Kind: "collective", Peer: profile.NoPeer, Merged: true}, r.Records[8192].Key)
	assert.EqualValues(t, regions*sizes, countOf(r, "broadcast"))
}

func TestAFailedCallReturnsAfterTheProfileIsSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.json")
	ctx, comms := local(t, 3, comm.WithProfile(path))
	requireUsable(ctx, t, comms)
	require.Error(t, comms[2].Do(ctx, comm.Send([]byte{}, 9, 0)))
	ranks := readProfile(t, path).Ranks
	assert.EqualValues(t, 1, countOf(ranks[len(ranks)-1], "barrier"))

	comms[1].Abort(errors.New("out of ideas"))
	require.Error(t, comms[0].Do(ctx, comm.Barrier()))
	for _, r := range readProfile(t, path).Ranks {
		assert.Equal(t, profile.Failed, r.State)
		assert.Contains(t, r.Failure, "rank 1 aborted it: out of ideas")
		assert.Positive(t, countOf(r, "barrier"))
	}
}

func newJobID(t *testing.T) bootstrap.ID {
	service, err := bootstrap.Listen("")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, service.Close()) })
	id, err := service.NewID()
	require.NoError(t, err)
	return id
}

func TestRankZeroCollectsAfterItHasLeft(t *testing.T) {
	path, ignored := filepath.Join(t.TempDir(), "job.json"), filepath.Join(t.TempDir(), "ignored.json")
	core, logs := observer.New(zap.WarnLevel)
	first := []comm.Option{comm.WithProfile(path), comm.WithLogger(zap.New(core)), comm.WithStallWarning(time.Millisecond)}
	comms, err := join(t, newJobID(t), first, nil, []comm.Option{comm.WithProfile(ignored)})
	require.NoError(t, err)
	require.Len(t, readProfile(t, path).Ranks, 3)
	closed := make(chan error)
	go func() { closed <- comms[0].Close() }()
	require.ErrorIs(t, comms[1].Do(t.Context(), comm.Recv([]byte{0}, 0, 0)), comm.ErrPeerLost)
	require.Eventually(t, func() bool { return logs.FilterField(zap.String("waitingFor", "ranks 1, 2")).Len() == 1 }, time.Minute, time.Millisecond)
	require.NoError(t, comms[2].Do(t.Context(), comm.Send([]byte{1}, 1, 0)))
	require.NoError(t, errors.Join(comms[1].Do(t.Context(), comm.Recv([]byte{0}, 2, 0)), comms[2].Close(), comms[1].Close(), <-closed))

	job := readProfile(t, path)
	assert.Equal(t, []int64{0, 2, 1}, []int64{int64(len(job.Ranks[0].Records)), countOf(job.Ranks[1], "receive"), countOf(job.Ranks[2], "send")})
	assert.NoFileExists(t, ignored)
}

func TestAProfileThatCannotBeWrittenIsAnError(t *testing.T) {
	dir := t.TempDir()
	nowhere := comm.WithProfile(filepath.Join(dir, "no", "job.json"))
	_, err := comm.Local(t.Context(), 2, nowhere)
	requireError(t, err, comm.ErrInvalid, comm.NoRank, "job.json", "a directory that exists")
	for _, err := range joinErrors(t, []comm.Option{nowhere}, nil) {
		requireError(t, err, comm.ErrInvalid, comm.NoRank, "job.json", "a directory that exists")
	}
	path := filepath.Join(dir, "gone", "job.json")
	require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
	_, err = comm.Local(t.Context(), 1, comm.WithProfile(path), comm.WithTimeline(path))
	require.ErrorContains(t, err, "give each a file of its own")

	ctx, comms := local(t, 1, comm.WithProfile(path))
	require.NoError(t, os.Rename(filepath.Dir(path), filepath.Join(dir, "moved")))
	requireUsable(ctx, t, comms)
	require.ErrorContains(t, comms[0].Close(), "cannot write "+path)
}

// joinErrors returns those of all ranks of a job that is not to form.
func joinErrors(t *testing.T, options ...[]comm.Option) (errs []error) {
	id, results := newJobID(t), make(chan error)
	for rank := range options {
		go func() {
			_, err := comm.Join(t.Context(), id, rank, len(options), options[rank]...)
			results <- err
		}()
	}
	for range options {
		errs = append(errs, <-results)
	}
	return errs
}
