package call

// A Handoff lets a message whose data is on a device take its place among the others as it starts. So it overtakes none,
// and any receive can take it. Only the data comes later.
type Handoff struct {
	Phase Phase
	// Direct is set as an offer ends, if the other end is on a device too. The two then move the data by side messages.
	Direct bool
	// Offer is the number of the RTS, which both ends know. Peer and Bytes describe the message that a receive has matched.
	Offer       uint64
	Peer, Bytes int
	// Copy is the memory that a held send must fill, or the message that a receive has taken from a sender on the host.
	Copy []byte
}

// A Phase says what a call with a [Handoff] does.
type Phase uint8

// The phases. Zero is an ordinary message.
const (
	// Held is a send that holds up those behind it until its Copy is filled. It is for one that must not wait for a receive.
	Held Phase = iota + 1
	// Offered is a send or receive that is over once it has been matched. A send moves no data.
	Offered
	// Accepted sends the data of an offer that a receive on the host has matched.
	Accepted
	// Side is a message between two devices that have matched. It meets none of the user's receives, and cannot be withdrawn.
	Side
)

// Phase returns that of the call's handoff, or zero.
func (c *Call) Phase() Phase {
	if c.Extra == nil || c.Extra.Handoff == nil {
		return 0
	}
	return c.Extra.Handoff.Phase
}
