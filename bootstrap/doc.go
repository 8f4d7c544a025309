// Package bootstrap brings the ranks of a job together and tells them when one has gone.
//
// One process calls [Listen], makes an [ID] with [Service.NewID] and hands it to every rank, as text or as bytes.
// Most programs then give the ID to comm.Join, which does the rest: it calls [Dial], trades the rank's address for
// everybody's with [Session.Join], and follows the job with [Session.Next].
//
// Both ends of every connection prove that they hold the ID's secret. What follows is encrypted only if the ID says so:
// see [WithTLS]. Ranks that cannot be handed an ID compute one with [SharedID],
// or ask a service for one with [RequestID].
package bootstrap
