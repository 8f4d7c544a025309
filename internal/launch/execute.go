package launch

import (
	"context"
	"encoding/json"
	"os"
)

// execute does the whole job in this process, and treats all of the process's children as the job's.
func (p jobSpec) execute(ctx context.Context, take func(json.RawMessage), signals <-chan os.Signal) error {
	defer func() { _ = os.RemoveAll(string(p.BuildDir)) }()
	groups, err := newProcessGroups()
	if err != nil {
		return err
	}
	defer groups.killAll()

	hosts, err := sortHosts(ctx, p.Ranks, p.Hosts)
	if err != nil {
		return err
	}
	defer hosts.disconnect()
	var prog program
	err = unlessSignalled(ctx, signals, func(ctx context.Context) (err error) {
		if prog, err = findProgram(ctx, string(p.Path), convert[string](p.Args), string(p.BuildDir), len(hosts.local) > 0); err != nil {
			return err
		}
		return hosts.connect(ctx, p, prog)
	})
	if err != nil {
		return err
	}
	return supervise(ctx, p, prog, hosts, groups, take, signals)
}

// unlessSignalled runs prepare, and cancels it if a signal asks the job to end.
func unlessSignalled(ctx context.Context, signals <-chan os.Signal, prepare func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = prepare(ctx)
	}()
	for {
		select {
		case <-done:
			return err
		case sig := <-signals:
			if asksToEnd(sig) {
				cancel()
				<-done
				return signalled(sig, "before any rank started")
			}
		}
	}
}
