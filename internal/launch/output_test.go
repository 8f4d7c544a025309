package launch

import (
	"io"
	"slices"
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

// play runs the scripts as ranks a, b and so on, and returns the tagged output. It fails if a rank is held up.
func play(t *testing.T, scripts ...script) string {
	var written strings.Builder
	synctest.Test(t, func(t *testing.T) {
		o := &output{jobOver: make(chan struct{}), stdout: &lineWriter{w: &written}}
		var ranks sync.WaitGroup
		for rank, steps := range scripts {
			r, w := io.Pipe()
			ranks.Go(func() {
				copyLines(&lineSource{writer: o.stdout, tag: string(rune('a'+rank)) + ":"}, readPipe(r, o.jobOver))
			})
			ranks.Go(func() {
				for _, step := range steps {
					time.Sleep(step.after)
					before := time.Now()
					_, _ = io.WriteString(w, step.text)
					assert.Zero(t, time.Since(before))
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
	long := strings.Repeat("x", flowingLine)
	block := strings.Repeat("x", bufferBlock-3) + "\ntw"
	many := strings.Repeat("line\n", 1<<17)
	for name, c := range map[string]struct {
		a, b script
		want string
	}{
		"bytes are unchanged":   {script{{0, "\x00\xff\r\n\n"}}, nil, "a:\x00\xff\r\na:\n"},
		"a last line is kept":   {script{{0, "one"}}, script{{s, "two"}}, "a:one\nb:two"},
		"slow pieces are whole": {script{{s / 4, "one\n"}}, script{{0, "tw"}, {s / 2, "o\n"}}, "b:two\na:one\n"},
		"on every rank": {
			script{{0, "on"}, {s / 2, "e\n"}}, script{{s / 8, "tw"}, {s / 2, "o\n"}}, "a:one\nb:two\n"},
		"any rank's prompt shows": {
			script{{2 * s, "one\n"}}, script{{0, "name? "}, {60 * s, "ok\n"}}, "b:name? \na:one\nb:ok\n"},
		"a line gets one newline": {
			script{{0, "done"}, {60 * s, "\n"}}, script{{2 * s, "two\n"}}, "a:done\nb:two\n"},
		"output waits for dots only once": {
			script{{0, "."}, {2 * s, "."}, {s / 2, ".\n"}}, script{{s / 2, "two\n"}, {7 * s / 4, "three\n"}}, "a:.\nb:two\na:.\nb:three\na:.\n"},
		"and not at all for a progress bar": {
			script{{0, "\r1%"}, {s / 2, "\r2%\n"}}, script{{s / 4, "two\n"}}, "a:\r1%\nb:two\na:\r2%\n"},
		"its rank goes on meanwhile": {
			script{{0, "."}, {s / 2, ".\n"}}, script{{s / 4, many}}, "a:..\n" + strings.ReplaceAll(many, "line", "b:line")},
		"a line that a full buffer has cut is whole": {
			script{{60 * s, "one\n"}}, script{{0, block}, {time.Hour, "o\n"}}, "b:" + strings.TrimSuffix(block, "tw") + "a:one\nb:two\n"},
		"a flowing line is whole": {
			script{{s / 2, "one\n"}}, script{{0, long}, {s / 2, long}, {s / 2, long}, {s / 2, long}, {s / 2, "\n"}},
			"b:" + strings.Repeat(long, 4) + "\na:one\n"},
	} {
		assert.Equal(t, c.want, play(t, c.a, c.b), name)
	}
}

func TestQuickDotsAreNoLongLine(t *testing.T) {
	dots := slices.Repeat(script{{10 * time.Millisecond, strings.Repeat(".", 1000)}}, 300)
	written := play(t, dots, script{{time.Second / 2, "two\n"}})
	assert.Equal(t, 1, strings.Count(written, ".\nb:two\na:."), "the line waited for all of the dots")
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

type slowWriter struct{ strings.Builder }

func (w *slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Minute)
	return w.Builder.Write(p)
}

func TestASlowReaderDoesNotUseUpALinesPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to := &lineWriter{w: new(slowWriter)}
		a, b := &lineSource{writer: to}, &lineSource{writer: to}
		a.write([]byte("o"), linePatience)
		a.write([]byte("n"), 0)
		_, written := b.write([]byte("two\n"), 0)
		assert.False(t, written)
	})
}
