package launch

import (
	"fmt"
	"os"
	"strings"
	"sync"
)

// An output carries what the ranks write to the launcher's stdout and stderr.
type output struct {
	stdout, stderr *lineWriter
	tagged         bool
	failed         chan error    // receives a failed write's error
	jobOver        chan struct{} // closed by finish
	copying        sync.WaitGroup
	reported       chan struct{} // closed once the launcher's last message is out; nil if it has had none
}

func newOutput(stdout, stderr *os.File, tagged bool) *output {
	o := &output{tagged: tagged, failed: make(chan error, 2), jobOver: make(chan struct{})}
	o.stdout, o.stderr = &lineWriter{w: stdout, failed: o.failed}, &lineWriter{w: stderr, failed: o.failed}
	outInfo, outErr := stdout.Stat()
	errInfo, errErr := stderr.Stat()
	if outErr == nil && errErr == nil && os.SameFile(outInfo, errInfo) {
		o.stderr = o.stdout
	}
	return o
}

// forward passes on one stream of one rank.
func (o *output) forward(from rankStream, chunks <-chan []byte) {
	to := &lineSource{writer: o.stdout}
	if from.stderr {
		to.writer = o.stderr
	}
	if o.tagged {
		to.tag = fmt.Sprintf("[%d] ", from.rank)
	}
	o.copying.Go(func() { copyLines(to, chunks) })
}

func (o *output) forwardPipe(from rankStream, pipe *os.File) {
	o.forward(from, readPipe(pipe, o.jobOver))
}

// report writes a message of the launcher's own, after earlier ones, without making the caller wait for a slow reader.
func (o *output) report(message string) {
	previous, done := o.reported, make(chan struct{})
	o.reported = done
	o.copying.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		copyLines(&lineSource{writer: o.stderr}, readChunks(strings.NewReader("tutti: "+message+"\n"), nil))
	})
}

// finish is called when the job's processes are gone. The channel is closed once their output has been written.
// If the launcher has a message of its own to add, stderr is left at the start of a line.
func (o *output) finish(messageFollows bool) <-chan struct{} {
	close(o.jobOver)
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.copying.Wait()
		if messageFollows {
			o.stderr.endLine()
		}
	}()
	return done
}
