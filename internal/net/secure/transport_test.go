package secure

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti/tutti/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTransport(t *testing.T) { transporttest.Run(t, Transport([]byte("secret"))) }
