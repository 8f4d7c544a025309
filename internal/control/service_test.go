package control

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALauncherDeclinesOnlyForARankThatHasNotJoined(t *testing.T) {
	j := newJob(t)
	waiting := j.startJoin(t.Context(), j.dial(), 0, 3)
	assert.True(t, j.service.Decline(j.id, 0, "it is stopped"))
	assert.False(t, j.service.Decline(j.id, 1, "it is stopped"))
	require.ErrorContains(t, <-waiting, "rank 1 could not join: it is stopped")
	require.ErrorContains(t, j.join(2, 3), "rank 1 could not join: it is stopped")

	j = j.another()
	for _, s := range j.form(2) {
		require.NoError(t, s.Close())
	}
	assert.True(t, j.service.Decline(j.id, 1, "it is stopped"))
}
