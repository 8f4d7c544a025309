package compress

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/tcp"
	"github.com/tutti/tutti/transport/transporttest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestKeepsTheRulesOfALink(t *testing.T) {
	for name, inner := range map[string]transport.Transport{
		"tcp":    tcp.New(),
		"inproc": inproc.New(),
		"choppy": linktest.Choppy(inproc.New(), 1, 0),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			transporttest.Run(t, linktest.Wrap(inner, Wrap))
		})
	}
}
