package discover

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti/tutti/internal/control/jobenv"
)

const (
	// pmiPiece is a length of value that every process manager takes.
	pmiPiece = 200
	// pmiTimeout is how long rank 0's service, which is known to be listening, may stay out of reach.
	pmiTimeout = 3 * time.Second
	maxPMILine = 64 << 10
)

// A pmiStore is the key-value store of a process manager that speaks PMI-1. Values may hold no space or =, so the
// announcement goes in hex, in pieces under numbered keys. The last piece ends in a full stop.
type pmiStore struct {
	fd string

	announcement string
	readAt       time.Time
}

func (p *pmiStore) post(ctx context.Context, announcement string) error {
	_, err := p.exchange(ctx, announcement)
	return err
}

func (p *pmiStore) read(ctx context.Context) (_ string, err error) {
	switch {
	case p.announcement == "":
		p.announcement, err = p.exchange(ctx, "")
		p.readAt = time.Now()
	case time.Since(p.readAt) > pmiTimeout:
		err = errNoMoreTries
	}
	return p.announcement, err
}

func (*pmiStore) cleanUp() {}

func (*pmiStore) describe() (awaited, advice string) {
	return "rank 0", "check that its host is within reach; " + jobenv.Listen + " chooses its interface"
}

// exchange is the whole conversation with the process manager, which allows each process only one.
func (p *pmiStore) exchange(ctx context.Context, announcement string) (string, error) {
	conn, err := inheritedSocket(p.fd)
	if err == nil {
		defer func() { _ = conn.Close() }()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		announcement, err = newPMIClient(conn).share(announcement)
	}
	switch {
	case err == nil:
		return announcement, nil
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w while waiting for all ranks to reach the process manager; check that each calls comm.Init", ctx.Err())
	}
	return "", fmt.Errorf("the process manager at PMI_FD=%s: %w; it serves one Init or MPI_Init a process, so for another set %s, or %s and %s",
		p.fd, err, jobenv.IDFile, jobenv.Addr, jobenv.Secret)
}

// A pmiClient keeps its first error, after which it does nothing.
type pmiClient struct {
	requests io.Writer
	replies  *bufio.Scanner
	err      error
}

func newPMIClient(conn io.ReadWriter) *pmiClient {
	c := &pmiClient{requests: conn, replies: bufio.NewScanner(conn)}
	c.replies.Buffer(nil, maxPMILine)
	return c
}

// share returns the text that one rank passes to it. The other ranks pass "".
func (c *pmiClient) share(text string) (string, error) {
	c.call("init pmi_version=1 pmi_subversion=1", "response_to_init")
	c.call("get_maxes", "maxes") // some managers expect it
	store := "kvsname=" + c.call("get_my_kvsname", "my_kvsname")["kvsname"]
	encoded := hex.EncodeToString([]byte(text))
	if text != "" {
		for i, piece := range slices.Collect(slices.Chunk([]byte(encoded+"."), pmiPiece)) {
			c.call(fmt.Sprintf("put %s key=tutti-%d value=%s", store, i, piece), "put_result")
		}
	}
	c.call("barrier_in", "barrier_out")
	for i, more := 0, text == ""; more && c.err == nil && i*pmiPiece <= 2*maxAnnouncement; i++ {
		piece, last := strings.CutSuffix(c.call("get "+store+" key=tutti-"+strconv.Itoa(i), "get_result")["value"], ".")
		encoded, more = encoded+piece, !last
	}
	c.call("finalize", "finalize_ack") // without it, the manager takes this process's exit for a failure
	decoded, err := hex.DecodeString(encoded)
	return string(decoded), cmp.Or(c.err, err)
}

// call sends a command and returns the keys of its reply.
func (c *pmiClient) call(command, reply string) map[string]string {
	if c.err != nil {
		return nil
	}
	verb, _, _ := strings.Cut(command, " ")
	if _, err := io.WriteString(c.requests, "cmd="+command+"\n"); err != nil || !c.replies.Scan() {
		c.err = fmt.Errorf("no answer to %s: %w", verb, cmp.Or(err, c.replies.Err(), io.EOF))
		return nil
	}
	keys := map[string]string{}
	for field := range strings.FieldsSeq(c.replies.Text()) {
		key, value, _ := strings.Cut(field, "=")
		keys[key] = value
	}
	if rc := cmp.Or(keys["rc"], "0"); keys["cmd"] != reply || rc != "0" {
		c.err = errors.New(strings.TrimSpace(fmt.Sprintf("it answered %s with cmd=%s rc=%s %s", verb, keys["cmd"], rc, keys["msg"])))
	}
	return keys
}
