// Package control is the control plane of a job: the bootstrap [Service], a rank's [Session] with it, and the one
// encoding of control messages (see [Encode]). Package bootstrap shows a part of it to users.
//
// A rank calls [Dial], trades its card (its entry in the rank table) for everybody's with [Session.Join], and then follows
// the job's control events with [Session.Next]. Ranks that cannot be handed an ID compute one with [SharedID].
//
// A connection starts with the handshake of package secure, a message that gives its purpose, and the service's welcome.
// A session then carries messages on one yamux stream, and a [Relay] carries a tunnel.
package control
