// Package runnelv1 holds the types that Runnel stores and sends: frames, thread
// records and commands. They are generated from the .proto files beside them,
// which subscribers in other languages can use too.
//
// Frames, messages and statements are supported API. Commands, and what the log
// keeps for itself, are not; see docs/go-api.md.
package runnelv1
