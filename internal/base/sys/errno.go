package sys

import (
	"cmp"
	"errors"
	"runtime"
	"syscall"
)

// Errno returns the system's error number in err, or 0, for comparing with the E constants of package syscall.
// errors.Is does not serve for that: on Windows those constants are invented, and no call returns them.
func Errno(err error) syscall.Errno { return errnoOn(runtime.GOOS, err) }

func errnoOn(system string, err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	if system == "windows" {
		return cmp.Or(windowsErrors[errno], errno)
	}
	return errno
}

// windowsErrors has Winsock's numbers, and the Win32 ones with which files and overlapped socket calls fail.
var windowsErrors = map[syscall.Errno]syscall.Errno{
	4:     syscall.EMFILE,        // ERROR_TOO_MANY_OPEN_FILES
	8:     syscall.ENOMEM,        // ERROR_NOT_ENOUGH_MEMORY
	64:    syscall.ECONNRESET,    // ERROR_NETNAME_DELETED
	109:   syscall.EPIPE,         // ERROR_BROKEN_PIPE
	121:   syscall.ETIMEDOUT,     // ERROR_SEM_TIMEOUT
	193:   syscall.ENOEXEC,       // ERROR_BAD_EXE_FORMAT
	232:   syscall.EPIPE,         // ERROR_NO_DATA
	1225:  syscall.ECONNREFUSED,  // ERROR_CONNECTION_REFUSED
	1231:  syscall.ENETUNREACH,   // ERROR_NETWORK_UNREACHABLE
	1232:  syscall.EHOSTUNREACH,  // ERROR_HOST_UNREACHABLE
	10024: syscall.EMFILE,        // WSAEMFILE
	10048: syscall.EADDRINUSE,    // WSAEADDRINUSE
	10049: syscall.EADDRNOTAVAIL, // WSAEADDRNOTAVAIL
	10051: syscall.ENETUNREACH,   // WSAENETUNREACH
	10053: syscall.ECONNABORTED,  // WSAECONNABORTED
	10054: syscall.ECONNRESET,    // WSAECONNRESET
	10055: syscall.ENOBUFS,       // WSAENOBUFS
	10060: syscall.ETIMEDOUT,     // WSAETIMEDOUT
	10061: syscall.ECONNREFUSED,  // WSAECONNREFUSED
	10065: syscall.EHOSTUNREACH,  // WSAEHOSTUNREACH
}
