package main

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

const (
	// maxBelow keeps a step well within its deadline.
	maxBelow = 2_000_000
	// A worker with no request still takes part in a step this often, since another may have one.
	idleStep = 20 * time.Millisecond
)

type request struct {
	below  int64
	answer chan string
}

// A worker takes at most one of its own requests into each step, and does its share of everybody's.
type worker struct {
	Answered int // by the whole job; it is the state that a newcomer gets

	requests chan *request
	current  *request // it stays until a step with it is committed, so a failure loses no request of a survivor
	primes   int64
}

func (w *worker) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	below, err := strconv.ParseInt(in.FormValue("below"), 10, 64)
	if err != nil || below < 1 || below > maxBelow {
		http.Error(out, fmt.Sprintf("ask for /primes?below=N, with N from 1 to %d", maxBelow), http.StatusBadRequest)
		return
	}
	r := &request{below, make(chan string, 1)}
	select {
	case w.requests <- r:
		fmt.Fprintln(out, <-r.answer)
	case <-in.Context().Done():
	}
}

func (w *worker) step(ctx context.Context, c *comm.Comm) (done bool, err error) {
	if w.current == nil {
		select {
		case w.current = <-w.requests:
		case <-time.After(idleStep):
		}
	}
	asked := make([]int64, c.Size())
	if w.current != nil {
		asked[c.Rank()] = w.current.below
	}
	if err := c.Do(ctx, comm.AllReduce(asked, asked, op.Sum)); err != nil {
		return false, err
	}
	primes := make([]int64, c.Size())
	for rank, below := range asked {
		primes[rank] = countPrimes(below*int64(c.Rank())/int64(c.Size()), below*int64(c.Rank()+1)/int64(c.Size()))
		w.Answered += int(min(below, 1))
	}
	err = c.Do(ctx, comm.AllReduce(primes, primes, op.Sum))
	w.primes = primes[c.Rank()]
	return false, err
}

func (w *worker) answer(c *comm.Comm) {
	if w.current != nil {
		w.current.answer <- fmt.Sprintf("primes = %d, workers = %d, answered = %d", w.primes, c.Size(), w.Answered)
		w.current = nil
	}
}

func countPrimes(from, to int64) (count int64) {
	for n := max(from, 2); n < to; n++ {
		divisor := int64(2)
		for divisor*divisor <= n && n%divisor != 0 {
			divisor++
		}
		if divisor*divisor > n {
			count++
		}
	}
	return count
}
