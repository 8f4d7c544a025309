//go:build linux

// Command rank plays the part that its first argument names, for the launcher's tests.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
)

var (
	rank, _ = strconv.Atoi(os.Getenv(jobenv.Rank))
	size, _ = strconv.Atoi(os.Getenv(jobenv.Size))
)

func main() {
	time.AfterFunc(time.Minute, func() { os.Exit(99) }) // even a broken launcher leaves nothing for long
	map[string]func(){
		"absent":  absent,
		"culprit": culprit,
		"join":    func() { must(0, join().Close()) },
		"killed":  killed,
		"freeze":  freeze,
		"beat":    beat,
		"pieces":  pieces,
		"signals": signals,
		"daemons": daemons,
		"linger":  func() { select {} },
	}[os.Args[1]]()
}

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}

func dial() *control.Session {
	return must(control.Dial(context.Background(), must(control.ParseID(os.Getenv(jobenv.ID)))))
}

func join() *control.Session {
	session := dial()
	must(session.Join(context.Background(), rank, size, nil, 0))
	return session
}

func absent() {
	if rank != 1 {
		join()
	}
}

// culprit has rank 2 leave early, and exit only after the ranks that blame it have been reaped.
func culprit() {
	session := dial()
	pids := must(session.Join(context.Background(), rank, size, []byte(strconv.Itoa(os.Getpid())), 0))
	if rank != 2 {
		must(0, session.Abort(must(session.Next()).Rank, nil))
		os.Exit(1)
	}
	must(0, session.Close())
	for _, pid := range pids[:2] {
		for _, err := os.Stat("/proc/" + string(pid)); err == nil; _, err = os.Stat("/proc/" + string(pid)) {
			time.Sleep(time.Millisecond)
		}
	}
	os.Exit(3)
}

func killed() {
	session := join()
	if rank == 2 {
		must(0, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	must(session.Next())
	os.Exit(1)
}

// freeze has rank 1 stop once it has joined. Rank 0 ends with 0 when it reads a line, and blames rank 1 if that says so.
func freeze() {
	session := join()
	if rank == 1 {
		fmt.Println(os.Getpid())
		stopSelf()
	} else if word := ""; must(fmt.Scan(&word)) == 1 && word == "blame" {
		must(0, session.Abort(1, nil))
	}
	must(0, session.Close())
}

// beat joins with a silence limit of a second. Rank 0 leaves when it reads a word, and rank 1 fails if it hears of anything else first.
func beat() {
	session := dial()
	must(session.Join(context.Background(), rank, size, nil, time.Second))
	fmt.Println(os.Getpid())
	if word := ""; rank == 0 {
		must(fmt.Scan(&word))
	} else if event := must(session.Next()); event.Kind != control.Left {
		must(0, fmt.Errorf("%+v", event))
	}
	must(0, session.Close())
}

// stopSelf signals the calling thread. A signal to the process may go to another thread, and let this one run on
// until that is scheduled.
func stopSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGSTOP)
}

// pieces writes lines of one letter, a piece at a time: 200 short ones and a long one to each stream.
func pieces() {
	for i, stream := range []*os.File{os.Stdout, os.Stderr} {
		letter := string(rune('a' + 2*rank + i))
		for range 200 {
			for _, piece := range []string{letter, letter + letter, "\n"} {
				must(stream.WriteString(piece))
			}
		}
		must(stream.WriteString(strings.Repeat(letter, 1<<20) + "\n"))
	}
}

// signals reports every signal that it gets, and ends for none. Rank 1 fails if there is a second argument.
func signals() {
	caught := make(chan os.Signal, 16)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	join()
	if rank == 1 && len(os.Args) > 2 {
		os.Exit(5)
	}
	fmt.Println("ready")
	for sig := range caught {
		fmt.Println(sig)
	}
}

// daemons starts a child and a daemon, which hold the output open, and prints the process IDs of the supervisor,
// itself and them. Rank 0 then exits with the code that it reads, and takes the others with it.
func daemons() {
	pids := fmt.Sprint(os.Getppid(), os.Getpid())
	for _, daemon := range []bool{false, true} {
		child := exec.Command(os.Args[0], "linger")
		child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: daemon}
		must(0, child.Start())
		pids += fmt.Sprint(" ", child.Process.Pid)
	}
	session := join()
	fmt.Println(pids)
	code := 0
	if rank != 0 {
		must(session.Next())
	} else if _, err := fmt.Scan(&code); err != nil {
		select {}
	}
	os.Exit(code)
}
