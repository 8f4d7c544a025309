package bootstrap

import (
	"context"

	"github.com/tutti/tutti/internal/control"
)

// A Request says what ID is wanted from a service.
type Request struct {
	Addr   string // where the service listens, as "host:port"
	Secret string // as given to WithRequests
	// All who give the same name get the same ID, until its job has formed or failed. With none, the ID is always new.
	Name string
	TLS  bool // encrypt this job, as WithTLS does all
}

// RequestID gets an ID from a service in another process, such as tutti bootstrap. The service forgets it if no rank
// joins within a day.
func RequestID(ctx context.Context, r Request) (ID, error) {
	id, err := control.RequestID(ctx, r.Addr, r.Secret, r.Name, r.TLS)
	return ID(id), err
}
