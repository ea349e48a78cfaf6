// Package proctest runs Runnel and NATS as real processes on loopback, for the
// chaos tests and the benchmarks. Processes and sites need Linux.
package proctest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-dev/runnel/internal/bustest"
)

// Binary returns the path of a program that make has built, for a test that is
// two folders below the root.
func Binary(name string) string { return filepath.Join("..", "..", "bin", name) }

var addresses sync.Map

// FreeAddr returns a loopback address that it has not returned before.
func FreeAddr(t *testing.T) string {
	for {
		addr := fmt.Sprint("127.0.0.1:", bustest.FreePort(t))
		if _, taken := addresses.LoadOrStore(addr, nil); !taken {
			return addr
		}
	}
}

// Write writes a file and returns its path.
func Write(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Together calls do with 0 to count-1, so many at a time. An error ends the test.
func Together(t *testing.T, count, atOnce int, do func(n int) error) {
	t.Helper()
	all, failed := errgroup.WithContext(t.Context())
	all.SetLimit(atOnce)
	for n := 0; n < count && failed.Err() == nil; n++ {
		all.Go(func() error { return do(n) })
	}
	if err := all.Wait(); err != nil {
		t.Fatal(err)
	}
}
