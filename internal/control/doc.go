// Package control is the protocol between ranks and the service of package bootstrap, and the ranks' end of it.
//
// A rank calls [Dial], trades its address for everybody's with [Session.Join], and follows the job with [Session.Next].
// Ranks that cannot be handed an ID compute one with [SharedID].
package control
