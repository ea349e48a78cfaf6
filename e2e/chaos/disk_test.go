//go:build chaos

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/runnel-dev/runnel/internal/proctest"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var mount = flag.Bool("mount", false, "mount a small tmpfs, which takes root, and fill it")

func TestAFullDiskLosesNothing(t *testing.T) {
	if !*mount {
		t.Skip("needs -mount")
	}
	const size, before, during = 16 << 20, 20, 40
	s, disk := newSite(t), t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, fmt.Sprint("size=", size)); err != nil {
		t.Fatal("mount a tmpfs:", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(disk, 0); err != nil {
			t.Error(err)
		}
	})
	server := s.Serve(proctest.Binary("runnel"), filepath.Join(disk, "data"))
	s.edges["agui-edge"] = []*proctest.Process{server}
	server.Up()

	// When the disk fills, runs are at every stage.
	job := func(n int) client { return s.client(fmt.Sprint("job", n), 0) }
	for n := range before {
		c := job(n)
		c.start(c.job, "charge")
		time.Sleep(100 * time.Millisecond)
	}
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk did not fill:", err)
	}

	var clients sync.WaitGroup
	statuses, took := make([]int, during), make([]time.Duration, during)
	for i := range during {
		clients.Go(func() {
			c, began, body := job(before+i), time.Now(), ""
			statuses[i], _ = c.try("agui-edge", http.MethodPost, "/v1/runs", c.job, c.startBody(c.job, "charge"), func(_ int, line string) { body += line })
			if took[i] = time.Since(began); statuses[i] == http.StatusAccepted {
				c.acknowledged(body)
			}
		})
		time.Sleep(250 * time.Millisecond)
	}
	clients.Wait()
	counts, slowest := map[int]int{}, map[int]time.Duration{}
	for i, status := range statuses {
		counts[status]++
		slowest[status] = max(slowest[status], took[i].Round(time.Millisecond))
	}
	ready, _ := job(0).try("agui-edge", http.MethodGet, "/readyz", "", "", func(int, string) {})
	t.Logf("on the full disk: answers %v, the slowest of each %v; /readyz %d", counts, slowest, ready)
	if ready != http.StatusServiceUnavailable {
		t.Error("a process that cannot write should not be ready")
	}
	refused := counts[http.StatusServiceUnavailable] + counts[http.StatusGatewayTimeout]
	if refused == 0 || refused+counts[http.StatusAccepted] != during {
		t.Errorf("each start should be accepted, or refused with a 503 or 504 within %v", silence)
	}

	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	server.Kill()
	server.Up()
	for n := range before + during {
		clients.Go(func() {
			c := job(n)
			c.follow(c.start(c.job, "charge"), func(*pb.Frame) {})
		})
	}
	clients.Wait()
	e := s.judge()
	t.Logf("after the restart: %d runs followed to their end, %d actions", len(e.Native), len(e.Calls))
}
