package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control/jobenv"
)

// requestTimeout is how long "tutti bootstrap new" waits for the service.
const requestTimeout = 30 * time.Second

func newBootstrapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bootstrap [flags]",
		Short: "Run the service that brings ranks together, for any number of jobs",
		Long: `Run the service that brings ranks together, for any number of jobs, until interrupted.

It prints the variables that ranks need. They also need TUTTI_JOB, a name that no other job has while this one starts,
unless srun, torchrun or Open MPI gives one. Only holders of $TUTTI_SECRET are served; if that is not set, one is made.`,
		Example: `  TUTTI_SECRET=$(cat secret) tutti bootstrap --listen :7300
  TUTTI_SECRET=$(cat secret) TUTTI_SERVICE=head:7300 srun ./app`,
		Args: cobra.NoArgs,
	}
	listen := cmd.Flags().String("listen", "127.0.0.1:0", "host:port to listen on; with a name or no host, all interfaces; with port 0, a free one")
	tls := cmd.Flags().Bool("tls", false, "encrypt the TCP connections of all jobs, within a host too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		return serveJobs(ctx, cmd.OutOrStdout(), *listen, *tls)
	}
	cmd.AddCommand(newIDCommand())
	return cmd
}

func serveJobs(ctx context.Context, out io.Writer, listen string, tls bool) error {
	log, err := jobenv.Env(os.Getenv).Logger("info")
	if err != nil {
		return err
	}
	given := os.Getenv(jobenv.Secret)
	secret := cmp.Or(given, rand.Text())
	options := []bootstrap.Option{bootstrap.WithRequests(secret), bootstrap.WithLogger(log)}
	if tls {
		options = append(options, bootstrap.WithTLS())
	}
	name, port, err := net.SplitHostPort(listen)
	if _, ipErr := netip.ParseAddr(name); err == nil && ipErr != nil && name != "localhost" {
		listen = ":" + port // other hosts may resolve the name to any interface, even if here it means loopback
	} else {
		name = ""
	}
	service, err := bootstrap.Listen(listen, options...)
	if err != nil {
		return err
	}
	addr := service.Addr().String()
	if host, err := os.Hostname(); err == nil && service.Addr().Addr().IsUnspecified() {
		addr = net.JoinHostPort(cmp.Or(name, host), strconv.Itoa(int(service.Addr().Port())))
	}
	fmt.Fprintf(out, "%s=%s\n", jobenv.Service, addr)
	if given == "" {
		fmt.Fprintf(out, "%s=%s\n", jobenv.Secret, secret)
	}
	log.Info("listening", zap.Stringer("address", service.Addr()))
	<-ctx.Done()
	return service.Close()
}

func newIDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "new [HOST:PORT]",
		Short:   "Print the ID of a new job, from the service at HOST:PORT or $" + jobenv.Service,
		Example: `  export TUTTI_ID=$(TUTTI_SECRET=$(cat secret) tutti bootstrap new head:7300)`,
		Args:    cobra.MaximumNArgs(1),
	}
	tls := cmd.Flags().Bool("tls", false, "encrypt the job's TCP connections, within a host too")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := bootstrap.Request{Addr: append(args, os.Getenv(jobenv.Service))[0], Secret: os.Getenv(jobenv.Secret), TLS: *tls}
		switch {
		case request.Addr == "":
			return errors.New("no service to ask; give its address, as in 'tutti bootstrap new head:7300'")
		case request.Secret == "":
			return errors.New(jobenv.Secret + " is not set; give the one that the service was started with")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), requestTimeout)
		defer cancel()
		id, err := bootstrap.RequestID(ctx, request)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), id.Text())
		return err
	}
	return cmd
}
