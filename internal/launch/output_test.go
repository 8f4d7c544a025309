package launch

import (
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A script is what one rank writes. Its pauses pass on synctest's clock, and cost no real time.
type script []step

type step struct {
	after time.Duration
	text  string
}

// play runs the scripts as ranks a, b and so on, of which a may prompt, and returns the tagged output.
func play(t *testing.T, scripts ...script) string {
	var written strings.Builder
	synctest.Test(t, func(*testing.T) {
		o := &output{jobOver: make(chan struct{}), stdout: &lineWriter{w: &written}}
		var ranks sync.WaitGroup
		for rank, steps := range scripts {
			r, w := io.Pipe()
			ranks.Go(func() {
				copyLines(&lineSource{o.stdout, string(rune('a'+rank)) + ":"}, readPipe(r, o.jobOver), rank == 0)
			})
			ranks.Go(func() {
				for _, step := range steps {
					time.Sleep(step.after)
					_, _ = io.WriteString(w, step.text)
				}
				_ = w.Close()
			})
		}
		ranks.Wait()
	})
	return written.String()
}

func TestLines(t *testing.T) {
	const s = time.Second
	long := strings.Repeat("x", maxHeld)
	for name, c := range map[string]struct {
		a, b script
		want string
	}{
		"bytes are unchanged":   {script{{0, "\x00\xff\r\n\n"}}, nil, "a:\x00\xff\r\na:\n"},
		"a last line is kept":   {script{{0, "one"}}, script{{s, "two"}}, "a:one\nb:two"},
		"slow pieces are whole": {script{{s, "one\n"}}, script{{0, "tw"}, {time.Hour, "o\n"}}, "a:one\nb:two\n"},
		"others wait for a prompt": {
			script{{0, "name? "}, {60 * s, "ok\n"}}, script{{59 * s, "two\n"}}, "a:name? ok\nb:two\n"},
		"but not for ever": {
			script{{0, "name? "}, {60 * s, "ok\n"}}, script{{s, "two\n"}}, "a:name? \nb:two\na:ok\n"},
		"nor for endless dots": {
			script{{0, "."}, {s, "."}, {s, "."}, {s, ".\n"}}, script{{s / 2, "two\n"}}, "a:...\nb:two\na:.\n"},
		"nor at all for a progress bar": {
			script{{0, "\r1%"}, {s, "\r2%\n"}}, script{{s / 2, "two\n"}}, "a:\r1%\nb:two\na:\r2%\n"},
		"a flowing line is whole": {
			script{{s / 2, "one\n"}}, script{{0, long}, {s, long}, {s, long}, {s, long}, {s, "\n"}},
			"b:" + strings.Repeat(long, 4) + "\na:one\n"},
	} {
		assert.Equal(t, c.want, play(t, c.a, c.b), name)
	}
}

func TestStrayWriterDoesNotHoldUpTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var written strings.Builder
		o := &output{jobOver: make(chan struct{}), stdout: &lineWriter{w: &written}}
		r, w := io.Pipe()
		o.forward(rankStream{rank: 1}, readPipe(r, o.jobOver))
		_, _ = io.WriteString(w, "last line")
		<-o.finish(false)
		assert.Equal(t, "last line", written.String())
		_ = r.Close()
	})
}
