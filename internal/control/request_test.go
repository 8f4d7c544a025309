package control

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestRequests(t *testing.T) {
	if testing.Short() {
		t.Skip("stretching a secret is slow under the race detector")
	}
	core, logs := observer.New(zap.InfoLevel)
	service, err := Listen("", ServiceConfig{RequestSecret: new("hush"), Log: zap.New(core)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = service.Close() })
	request := func(name string) ID {
		id, err := RequestID(t.Context(), service.Addr().String(), "hush", name)
		require.NoError(t, err)
		return id
	}
	first := request("a")
	assert.Equal(t, first, request("a"))
	assert.NotEqual(t, first, request("b"))

	sessions := testJob{T: t, service: service, id: first}.form(2)
	assert.NotEqual(t, first, request("a"), "the name is free once its job has formed")
	select {
	case <-service.Done(first):
		t.Fatal("a running job is done")
	default:
	}
	for _, s := range sessions {
		require.NoError(t, s.Close())
	}
	<-service.Done(first)

	_, err = RequestID(t.Context(), service.Addr().String(), "guess", "")
	require.ErrorContains(t, err, "wrong secret")
	_, err = RequestID(t.Context(), newJob(t).service.Addr().String(), "hush", "")
	require.ErrorContains(t, err, "it takes no requests")

	ended := logs.FilterMessage("job ended").All()
	require.Len(t, ended, 1)
	assert.Subset(t, ended[0].ContextMap(), map[string]any{"name": "a", "ranks": int64(2), "outcome": "all ranks left", "jobs": int64(2)})
}

func TestNamedJobsAreForgotten(t *testing.T) {
	service := newJob(t).service
	for i := range 3 * endedJobsKept {
		id, err := service.idFor(string(rune(i + 1)))
		require.NoError(t, err)
		service.Exited(id, 0)
	}
	assert.Len(t, service.jobs, 1+endedJobsKept)
	assert.Empty(t, service.named)
}

func TestViaAndNamed(t *testing.T) {
	j := newJob(t)
	moved, err := j.id.Via("gateway:17300")
	require.NoError(t, err)
	parsed, err := ParseID(moved.Text())
	require.NoError(t, err)
	assert.Contains(t, parsed.String(), "@gateway:17300")
	back, err := parsed.Via(j.service.Addr().String())
	require.NoError(t, err)
	assert.Equal(t, j.id, back)
	_, err = j.id.Via(":1")
	require.ErrorContains(t, err, "has no host")
	_, err = ID{}.Via("gateway:1")
	require.ErrorIs(t, err, ErrMalformedID)

	assert.Equal(t, j.id, j.id.Named("a"))
	shared := sharedID(t, j.service.Addr().String())
	require.NoError(t, j.service.Serve(shared.Named("a")))
	s, err := Dial(t.Context(), shared.Named("a"))
	require.NoError(t, err)
	require.NoError(t, s.Close())
	var refusal *Refusal
	_, err = Dial(t.Context(), shared.Named("b"))
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, Unavailable, refusal.Reason)
}
