package bootstrap

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func listen(t *testing.T, options ...Option) *Service {
	service, err := Listen("", options...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, service.Close()) })
	return service
}

func TestOptionsReachTheService(t *testing.T) {
	id, err := listen(t, Option{}, WithLogger(nil)).NewID()
	require.NoError(t, err)
	assert.False(t, id.TLS())

	core, logs := observer.New(zap.InfoLevel)
	service := listen(t, WithTLS(), WithRequests("hush"), WithLogger(zap.New(core)))
	id, err = RequestID(t.Context(), Request{Addr: service.Addr().String(), Secret: "hush", Name: "a"})
	require.NoError(t, err)
	assert.True(t, id.TLS())
	assert.Equal(t, 1, logs.FilterField(zap.String("name", "a")).Len())

	_, err = Listen("", WithRequests(""))
	require.ErrorContains(t, err, "secret is empty")
}
