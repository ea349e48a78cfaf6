// Package store names what the log and its backups must agree on: the stored
// format, where it is recorded, and which servers can hold it.
package store

import (
	"fmt"
	"strings"
)

// Format is the version of what this build stores. It opens no later one.
const Format = 1

// TooNew is the error for a store or a backup whose format is later than [Format].
func TooNew(what string, format int) error {
	return fmt.Errorf("the %s has format %d, and this build reads up to format %d: use a newer Runnel", what, format, Format)
}

// WorkStream is the kind of the stream whose metadata describes the whole store.
const WorkStream = "WORK"

// The keys of that metadata. A store whose format is not a number is not opened.
const (
	FormatKey     = "runnel.format"
	PartitionsKey = "runnel.partitions"
)

// StreamName returns the name of a namespace's stream of one kind.
func StreamName(namespace, kind string) string { return strings.ToUpper(namespace) + "_" + kind }

// OlderServer reports whether one version of NATS is older than another, by their
// first two numbers. What is no version is neither older nor newer than any.
func OlderServer(version, than string) bool {
	a, b := release(version), release(than)
	return a > 0 && a < b
}

func release(version string) int {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return 0
	}
	return major<<16 + minor
}
