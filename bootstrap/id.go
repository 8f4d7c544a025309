package bootstrap

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/secure"
)

// ErrMalformedID is wrapped by the error for an ID that is empty, zero, truncated or otherwise damaged.
var ErrMalformedID = control.ErrMalformedID

// An ID names a job, says where its service listens, and holds the secret that admits a rank to it.
// It takes under 128 bytes as text or as binary. IDs can be compared with ==.
//
// Package fmt prints an ID without its secret; [ID.Text] and the Marshal methods give all of it.
type ID control.ID

// ParseID reads the result of [ID.Text], ignoring white space around it.
func ParseID(text string) (ID, error) {
	id, err := control.ParseID(text)
	return ID(id), err
}

// Text returns the whole ID, secret included, as one word that needs no quoting. It is empty where
// [ID.MarshalBinary] fails.
func (id ID) Text() string { return control.ID(id).Text() }

// TLS reports whether the job encrypts its TCP connections even within a host, as after [WithTLS].
func (id ID) TLS() bool { return control.ID(id).TLS() == secure.Always }

// Via returns the ID of the same job for ranks that reach its service at addr, a "host:port", as through a tunnel
// or a mapped port. A host name is looked up at each connection.
func (id ID) Via(addr string) (ID, error) {
	moved, err := control.ID(id).Via(addr)
	return ID(moved), err
}

// String describes the ID without its secret.
func (id ID) String() string { return control.ID(id).String() }

// Format prints the result of [ID.String] for every verb, so that none shows the secret.
func (id ID) Format(f fmt.State, verb rune) { control.ID(id).Format(f, verb) }

// MarshalText returns the result of [ID.Text], or the error of [ID.MarshalBinary].
func (id ID) MarshalText() ([]byte, error) { return control.ID(id).MarshalText() }

// UnmarshalText sets the ID as [ParseID] would.
func (id *ID) UnmarshalText(text []byte) error { return (*control.ID)(id).UnmarshalText(text) }

// MarshalBinary returns the whole ID, secret included. It fails for the zero ID, and for one whose host
// name is over 42 bytes.
func (id ID) MarshalBinary() ([]byte, error) { return control.ID(id).MarshalBinary() }

// UnmarshalBinary reads the result of [ID.MarshalBinary].
func (id *ID) UnmarshalBinary(data []byte) error { return (*control.ID)(id).UnmarshalBinary(data) }

// A Request says what ID is wanted from a service.
type Request struct {
	Addr   string // where the service listens, as "host:port"
	Secret string // as given to WithRequests
	// All who give the same name get the same ID, until its job has formed or failed. With none, the ID is always new.
	Name string
	TLS  bool // as WithTLS, for this job
}

// RequestID gets an ID from a service in another process, such as tutti bootstrap. The service forgets it if no rank
// joins within a day.
func RequestID(ctx context.Context, r Request) (ID, error) {
	id, err := control.RequestID(ctx, r.Addr, r.Secret, r.Name)
	if r.TLS && err == nil {
		id = id.WithTLS(secure.Always)
	}
	return ID(id), err
}
