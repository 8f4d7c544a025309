package launch

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/tutti/tutti/internal/base/sys"
)

// The kernel gives one number for whatever is wrong with a program, its interpreter or its loader.
// "No such file" for a file that exists helps nobody, so the functions here look for the cause.

// startError says why a program could not be started, and what to change.
func startError(prog program, err error) error {
	errno := sys.Errno(err)
	if errno == 0 {
		return err
	}
	if advice := limitAdvice(err); advice != "" {
		return fmt.Errorf("%w%s", errno, advice)
	}
	if fault := programFault(prog.path, errno); fault != "" {
		return fmt.Errorf("%s %s", prog.name, fault)
	}
	return fmt.Errorf("%s: %w", prog.name, err)
}

// limitAdvice returns the end of a message for an error that comes from one of the system's limits.
func limitAdvice(err error) string {
	return map[syscall.Errno]string{
		syscall.EMFILE: "; the launcher needs 3 descriptors a rank, so raise ulimit -n or start fewer ranks",
		syscall.ENFILE: "; the host is out of descriptors, so raise fs.file-max or start fewer ranks",
		syscall.EAGAIN: "; the limit on processes is reached, so raise ulimit -u or the cgroup's pids.max, or start fewer ranks",
		syscall.ENOMEM: "; raise ulimit -v, free some memory or start fewer ranks",
		syscall.E2BIG:  "; shorten the arguments and the variables, of which each may have 128 KiB, or raise ulimit -s",
	}[sys.Errno(err)]
}

// programFault returns what is wrong with a file, as the rest of a sentence about it, or "" if it finds nothing.
func programFault(path string, errno syscall.Errno) string {
	line := firstLine(path)
	interpreter := append(interpreterWords(line), "")[0]
	_, interpreterErr := exec.LookPath(explicitPath(interpreter))
	switch _, statErr := os.Stat(path); {
	case statErr != nil:
		return ""
	case errno == syscall.ETXTBSY:
		return "is open for writing; wait until its build or copy has finished"
	case strings.HasPrefix(line, "\ufeff#!"):
		return "has a byte-order mark before its #!; save it as UTF-8 without one"
	case strings.HasSuffix(interpreter, "\r"):
		return crlfFault
	case interpreter != "" && interpreterErr != nil:
		return fmt.Sprintf("names the interpreter %s, which cannot be run (%v); install the interpreter, or change the #! line", interpreter, sys.Errno(interpreterErr))
	case interpreter != "" && errno != syscall.EACCES:
		return fmt.Sprintf("names the interpreter %s, which cannot be run (%v); mend that, or change the #! line", interpreter, errno)
	case errno == syscall.EACCES:
		return fmt.Sprintf("may not be run from %s, whose disk may be mounted noexec; if that is a temporary directory, set TMPDIR to another, or -x TMPDIR=DIR for other hosts", path)
	}
	return binaryFault(path, errno)
}

const crlfFault = "has Windows line endings, which spoil its #! line; convert it, as with dos2unix"

func binaryFault(path string, errno syscall.Errno) string {
	const here = runtime.GOOS + "/" + runtime.GOARCH
	binary, err := elf.Open(path)
	if err != nil {
		if errno != syscall.ENOEXEC {
			return ""
		}
		return "is neither a program for " + here + " nor a script that starts with #!; build it for this machine, or add a first line such as #!/bin/sh"
	}
	defer func() { _ = binary.Close() }()
	for _, segment := range binary.Progs {
		if segment.Type == elf.PT_INTERP && errno == syscall.ENOENT {
			loader, _ := io.ReadAll(io.LimitReader(segment.Open(), 4<<10))
			return fmt.Sprintf("needs the loader %s, which this host lacks; install that C library, or build the program with CGO_ENABLED=0", strings.TrimRight(string(loader), "\x00"))
		}
	}
	if errno == syscall.ENOEXEC {
		return fmt.Sprintf("is built for %s, and cannot run on this %s host; check GOOS and GOARCH, and build it again", strings.TrimPrefix(binary.Machine.String(), "EM_"), here)
	}
	return ""
}

// checkScript finds the faults of a #! line that the kernel starts, and for which the message of env or a shell does not name the script.
func checkScript(prog program, path string) error {
	line := firstLine(prog.path)
	words := interpreterWords(line)
	if len(words) > 1 && strings.HasSuffix(words[0], "sh") && strings.HasSuffix(line, "\r") { // perl, say, does not mind
		return fmt.Errorf("%s %s", prog.name, crlfFault)
	}
	if len(words) > 2 && words[0] == "/usr/bin/env" && words[1] == "-S" && !strings.ContainsAny(words[2], "\r$'\"\\#") {
		words = []string{words[0], words[2]}
	}
	if len(words) != 2 || words[0] != "/usr/bin/env" || strings.ContainsAny(words[1], "/=") || words[1][0] == '-' {
		return nil
	}
	if strings.HasSuffix(words[1], "\r") {
		return fmt.Errorf("%s %s", prog.name, crlfFault)
	}
	if path == "" || fileOn(path, words[1]) != "" { // env has a default path
		return nil
	}
	return fmt.Errorf("%s names the interpreter %s, which is not on PATH (%s); install the interpreter, pass a PATH with -x, or change the #! line", prog.name, words[1], path)
}

// fileOn returns the first file of that name in a list of directories, even if it is not executable, or "" if there is none.
func fileOn(path, name string) string {
	for _, dir := range filepath.SplitList(path) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// unusableOnPath says why a name that exec.LookPath has refused cannot be run, or returns nil if PATH has no such file.
func unusableOnPath(name string, lookErr error) error {
	switch file := fileOn(os.Getenv("PATH"), name); {
	case file == "":
		return nil
	case errors.Is(lookErr, exec.ErrDot):
		return fmt.Errorf("%s is in a directory that PATH gives as a relative one; give its path, %s", name, explicitPath(file))
	default:
		return fmt.Errorf("%s is not executable; make it so with chmod +x", file)
	}
}

// firstLine returns as much of it as the kernel reads, with any carriage return.
func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer closeFiles(file)
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n')
	return strings.TrimSuffix(line, "\n")
}

// interpreterWords splits a #! line as the kernel does, to which a carriage return is a letter.
func interpreterWords(line string) []string {
	rest, isScript := strings.CutPrefix(line, "#!")
	if !isScript {
		return nil
	}
	return strings.FieldsFunc(rest, func(r rune) bool { return r == ' ' || r == '\t' })
}
