package bench

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/internal/mockmodel"
	"github.com/runnel-dev/runnel/pkg/model/script"
)

const clients = 32

// BenchmarkAGUI has 32 clients ask for replies of so many tokens, each on a new
// thread. The provider, the server and the clients share this process and talk
// over loopback; the store is fsynced as always.
func BenchmarkAGUI(b *testing.B) {
	for _, tokens := range []int{20, 2000} {
		b.Run(fmt.Sprint("tokens=", tokens), func(b *testing.B) {
			var deltas []string
			for i := range tokens {
				deltas = append(deltas, fmt.Sprint("w", i, " "))
			}
			url, want := serve(b, script.Always(script.Text(deltas...))), strings.Join(deltas, "")
			client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
			defer client.CloseIdleConnections()

			b.ResetTimer()
			var runs atomic.Int64
			var g errgroup.Group
			for range clients {
				g.Go(func() error {
					for n := runs.Add(1); n <= int64(b.N); n = runs.Add(1) {
						if got, err := ask(client, url, n); err != nil || got != want {
							return errors.Join(err, fmt.Errorf("run %d answered %.80q", n, got))
						}
					}
					return nil
				})
			}
			if err := g.Wait(); err != nil {
				b.Fatal(err)
			}
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "runs/s")
			b.ReportMetric(float64(b.N*tokens)/b.Elapsed().Seconds(), "tokens/s")
		})
	}
}

func serve(b *testing.B, m script.Model) (url string) {
	provider := httptest.NewServer(&mockmodel.Handler{Model: m})
	b.Cleanup(provider.Close)
	dir := b.TempDir()
	config := filepath.Join(dir, "runnel.yaml")
	yaml := fmt.Sprintf("models: {m: {provider: openai, model: m, base_url: %q}}\nagents: {a: {model: m}}", provider.URL)
	if err := os.WriteFile(config, []byte(yaml), 0o600); err != nil {
		b.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ready, done := make(chan string, 1), make(chan error, 1)
	go func() {
		done <- runnel.Run(ctx, runnel.Options{Logger: slog.New(slog.DiscardHandler)},
			runnel.Process{Config: config, Data: dir, Listen: "127.0.0.1:0", Ready: func(url string) { ready <- url }})
	}()
	select {
	case url = <-ready:
	case err := <-done:
		b.Fatal(err)
	}
	b.Cleanup(func() {
		stop()
		<-done
	})
	return url
}

// ask returns the text of one whole AG-UI run.
func ask(client *http.Client, url string, n int64) (string, error) {
	body := fmt.Sprintf(`{"threadId":"t%d","runId":"r","messages":[{"id":"m","role":"user","content":"Go."}]}`, n)
	res, err := client.Post(url+"/agui/a", "application/json", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	var text strings.Builder
	var event struct {
		Type  string `json:"type"`
		Delta string `json:"delta"`
	}
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
			if err := json.Unmarshal(data, &event); err != nil {
				return "", err
			}
			if event.Type == "TEXT_MESSAGE_CONTENT" {
				text.WriteString(event.Delta)
			}
		}
	}
	if event.Type != "RUN_FINISHED" {
		return "", fmt.Errorf("status %d, and the last event is %q", res.StatusCode, event.Type)
	}
	return text.String(), nil
}
