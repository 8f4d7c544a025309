// Service answers HTTP requests with the help of workers that come and go. It needs no launcher: every process is alike,
// answers requests itself, and shares the work of all. The first one founds the job, and may leave like any other.
//
//	export TUTTI_JOIN_ADDR=localhost:7001 TUTTI_SECRET=$(openssl rand -hex 16)
//	go run ./examples/service --http localhost:8080 &
//	TUTTI_JOIN=1 go run ./examples/service --http localhost:8081 &
//	curl 'localhost:8080/primes?below=1000000'
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tutti/tutti/comm"
)

func main() {
	address := flag.String("http", "localhost:8080", "where to answer requests")
	flag.Parse()
	if err := serve(*address); err != nil {
		log.Fatal(err)
	}
}

func serve(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	c, err := comm.Init(ctx)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	w := &worker{requests: make(chan *request)}
	server := &http.Server{Handler: w, ReadHeaderTimeout: time.Minute}
	defer func() { _ = server.Close() }()
	go func() { _ = server.Serve(listener) }()
	log.Printf("answering at http://%s", listener.Addr())

	// No step is the last, so this returns only when the process leaves. The others go on without it.
	_, err = comm.Elastic{State: &w.Answered, Step: w.step, Committed: w.answer, EvictAfter: 30 * time.Second}.Run(ctx, c)
	if ctx.Err() != nil {
		return nil
	}
	return err
}
