package launch

import (
	"bytes"
	"time"
)

const (
	// An unfinished line is shown after showDelay, in which one that is merely written in pieces will end.
	showDelay = 50 * time.Millisecond
	// Other output waits for the rest of it until it is this old, and then ends it with a newline.
	linePatience = time.Second
	// A line that has grown by this much, in blocks and not dot by dot, is a long one on its way, and earns that time again.
	flowingLine = 64 << 10
	// Output that waits is kept in memory, so that its rank goes on, up to this much for each stream.
	maxHeld = 4 << 20
	// Programs that buffer their output write it in multiples of this, wherever their lines end.
	bufferBlock = 4 << 10
)

// heldOutput is what has been read from one stream, and not yet passed on.
type heldOutput struct {
	text  []byte
	whole int // how much of it is whole lines

	// The rest describes the unfinished line at its end.
	began    time.Time
	grown    int  // since it last earned patience
	burst    int  // bytes since a chunk ended with a newline
	buffered bool // it was cut off by the end of the program's buffer, and so is no prompt
}

func (h *heldOutput) add(chunk []byte) {
	lines := bytes.LastIndexByte(chunk, '\n') + 1
	if lines > 0 {
		h.whole, h.grown = len(h.text)+lines, 0
	}
	if lines > 0 || h.burst == 0 {
		h.began = time.Now()
	}
	if len(chunk) >= bufferBlock {
		h.grown += len(chunk) - lines
	}
	h.text, h.burst = append(h.text, chunk...), h.burst+len(chunk)
	h.buffered = (h.buffered || lines > 0) && h.burst%bufferBlock == 0
	if lines > 0 && lines == len(chunk) {
		h.burst, h.buffered = 0, false
	}
}

// flush writes what is due, or everything if the stream is over. What is left is due when either channel is ready.
func (h *heldOutput) flush(to *lineSource, over bool) (<-chan struct{}, <-chan time.Time) {
	if h.whole > 0 {
		if other, written := to.write(h.text[:h.whole], 0); !written {
			return other.ended, time.After(time.Until(other.until))
		}
		// The end of the next line may have been there to read all this while.
		h.text, h.whole, h.began = h.text[h.whole:], 0, time.Now()
	}
	age := time.Since(h.began)
	switch {
	case len(h.text) == 0:
		h.text = nil
		return nil, nil
	case over || len(h.text) >= maxHeld:
	case h.buffered:
		return nil, nil
	case age < showDelay:
		return nil, time.After(showDelay - age)
	}
	patience := linePatience - age
	if bytes.IndexByte(h.text, '\r') >= 0 && len(h.text) < bufferBlock { // a progress bar will be drawn again
		patience = 0
	} else if h.grown >= flowingLine {
		patience = linePatience
	}
	if other, written := to.write(h.text, patience); !written {
		return other.ended, time.After(time.Until(other.until))
	}
	h.text, h.grown = nil, h.grown%flowingLine
	return nil, nil
}

// copyLines passes on one stream. It goes on reading while it waits for another's line.
func copyLines(to *lineSource, chunks <-chan []byte) {
	defer to.close()
	var held heldOutput
	for {
		turn, due := held.flush(to, chunks == nil)
		if chunks == nil && len(held.text) == 0 {
			return
		}
		more := chunks
		if len(held.text) >= maxHeld && due != nil {
			more = nil
		}
		select {
		case chunk, ok := <-more:
			if !ok {
				chunks = nil
			}
			held.add(chunk)
		case <-turn:
		case <-due:
		}
	}
}
