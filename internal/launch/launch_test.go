package launch

import (
	"context"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tutti/tutti/internal/control/jobenv"
)

// TestMain also serves as the ranks' program. Package cmd/tutti has the tests of whole jobs.
func TestMain(m *testing.M) {
	if os.Getenv(jobenv.ID) != "" && len(os.Args) == 2 {
		switch os.Args[1] {
		case "fail":
			os.Exit(7)
		case "wait":
			time.Sleep(time.Minute)
			return
		}
	}
	goleak.VerifyTestMain(m)
}

func TestRunReturnsTheExitCode(t *testing.T) {
	var failure *ExitError
	require.ErrorAs(t, Run(t.Context(), Job{Path: os.Args[0], Args: []string{"fail"}, Ranks: 1}), &failure)
	assert.Equal(t, &ExitError{Code: 7, Message: "rank 0 exited with code 7"}, failure)
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, Run(ctx, Job{Path: os.Args[0], Args: []string{"wait"}, Ranks: 2}), context.DeadlineExceeded)
}

func TestADuplicateInterruptDoesNotKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s supervisor
		s.forwardSignal(os.Interrupt)
		s.forwardSignal(os.Interrupt)
		require.NoError(t, s.failure)
		time.Sleep(duplicateInterrupt)
		s.forwardSignal(os.Interrupt)
		require.ErrorContains(t, s.failure, "second time")
	})
}
