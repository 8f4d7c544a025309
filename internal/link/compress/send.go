package compress

// maxHead is the longest head that is copied behind a frame's header, to go out in one write with the body.
const maxHead = 128

// sending is the state of a link's output.
type sending struct {
	policy    policy
	runToSend int    // bytes that the open run has yet to carry
	runHeader []byte // what the inner link has not taken of that run's header, at the start of joined
	joined    [2*headerSize + maxHead]byte
	writeErr  error
}

func (l *compressedLink) Write(head, body []byte) (int, error) {
	if len(head) <= maxHead {
		n := l.send(head, body)
		return n, l.writeErr
	}
	n := l.send(nil, head)
	if n == len(head) {
		n += l.send(nil, body)
	}
	return n, l.writeErr
}

// send writes frames until the inner link is full, and returns how many of the caller's bytes it took.
func (l *compressedLink) send(head, body []byte) (taken int) {
	for full := false; len(head)+len(body) > 0 && !full && l.writeErr == nil; {
		var ready bool
		if ready, l.writeErr = l.inner.Ready(); !ready {
			break
		}
		var n int
		if l.runToSend == 0 {
			n = l.sendBlock(head, body)
		}
		if n == 0 {
			n, full = l.sendRun(head, body)
		}
		fromHead := min(n, len(head))
		head, body, taken = head[fromHead:], body[n-fromHead:], taken+n
	}
	return taken
}

// sendBlock takes head and one block of body if that is worth compressing, and otherwise nothing.
func (l *compressedLink) sendBlock(head, body []byte) (taken int) {
	block := firstBlock(body)
	if !l.policy.wants(block) {
		return 0
	}
	c := coders.Get().(*coder)
	defer coders.Put(c)
	packed := l.policy.pack(c, block)
	if packed == nil {
		return 0
	}
	front := l.joined[:0]
	if len(head) > 0 {
		front = append(appendHeader(front, frameRun, len(head)), head...)
	}
	_, l.writeErr = l.inner.Write(appendHeader(front, frameBlock, len(packed)), packed)
	return len(head) + len(block)
}

// sendRun passes bytes through, in the open run or else a new one.
func (l *compressedLink) sendRun(head, body []byte) (taken int, full bool) {
	if l.runToSend == 0 {
		l.runToSend = len(head) + l.policy.pass(body)
		l.runHeader = appendHeader(l.joined[:0], frameRun, l.runToSend)
	}
	head = head[:min(len(head), l.runToSend)]
	body = body[:min(len(body), l.runToSend-len(head))]
	var n int
	n, l.writeErr = l.inner.WriteSome(append(l.runHeader, head...), body)
	ofHeader := min(n, len(l.runHeader))
	l.runHeader = append(l.joined[:0], l.runHeader[ofHeader:]...)
	taken = n - ofHeader
	l.runToSend -= taken
	return taken, taken < len(head)+len(body)
}
