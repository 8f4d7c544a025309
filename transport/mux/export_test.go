package mux

import (
	"time"

	"github.com/tutti/tutti/transport"
)

// NewImpatient is [New] with hardly any wait for a peer that cannot be dialed.
func NewImpatient() transport.Transport { return multiplexed{time.Millisecond} }
