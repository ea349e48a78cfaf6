package runnel_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
)

func TestAFullDiskIsNamed(t *testing.T) {
	p := process(t, "agents: {shop: {model: own}}\nrunner: {grace: 100ms}")
	url, _ := start(t, runnel.Options{Models: map[string]model.Model{"own": script.Always(script.Text("Hello."))}}, p)
	fill(t, p.Data, "RUNNEL_THREADS_0")
	d, hello := &deployment{url: url}, row{method: "POST", target: "/v1/runs", body: `{"agent": "shop", "message": "hi"}`}
	met := d.overHTTP(t, credential{}, hello, never)
	next := d.overHTTP(t, credential{}, hello, never)
	for status, got := range map[int]answer{http.StatusGatewayTimeout: met, http.StatusServiceUnavailable: next} {
		if got.status != status || !strings.Contains(got.body, "disk cannot be written (no space left on device)") {
			t.Errorf("got %v, want %d and the cause", got, status)
		}
	}
	d.must(t, credential{}, "GET /v1/agents", "")
}

// fill has the stream's writes fail as on a full disk: /dev/full takes the place of its open block.
func fill(t *testing.T, data, stream string) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Close()
	open, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range open {
		if file, _ := os.Readlink(link); strings.Contains(file, data) && strings.HasSuffix(file, stream+"/msgs/1.blk") {
			fd, _ := strconv.Atoi(filepath.Base(link))
			if err := syscall.Dup3(int(full.Fd()), fd, syscall.O_CLOEXEC); err != nil {
				t.Fatal(err)
			}
			return
		}
	}
	t.Fatalf("%s has no open block", stream)
}
