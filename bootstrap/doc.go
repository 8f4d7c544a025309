// Package bootstrap is the service that brings the ranks of a job together and tells them when one has gone.
// A program needs it only for comm.Join: comm.Init finds the launcher's service, or starts one.
//
// One process calls [Listen], makes an [ID] with [Service.NewID] and hands it to every rank, as text or as bytes.
// Each rank gives it to comm.Join. [RequestID] gets an ID from a service in another process.
//
// Both ends of every connection prove that they hold the ID's secret. What follows is encrypted between hosts:
// see [WithTLS] and [WithoutTLS].
package bootstrap
