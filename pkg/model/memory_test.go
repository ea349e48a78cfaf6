package model_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/anthropic"
	"github.com/runnel-dev/runnel/pkg/model/openai"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func TestAnOpenReplyHoldsNoCopyOfItsPrompt(t *testing.T) {
	const size = 4 << 20
	req := &model.Request{Messages: []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts(strings.Repeat("a", size))}}}
	sent := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		sent <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()
	for name, m := range map[string]model.Model{
		"openai":    must.Get(openai.New(openai.Options{BaseURL: server.URL, Model: "m"})),
		"anthropic": must.Get(anthropic.New(anthropic.Options{BaseURL: server.URL, Model: "m"})),
	} {
		t.Run(name, func(t *testing.T) {
			before := liveHeap()
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan struct{})
			defer func() { cancel(); <-ended }()
			go func() {
				defer close(ended)
				_, _ = m.Generate(ctx, req, &script.Transcript{})
			}()
			<-sent
			bustest.Eventually(t, "the body is collected", func() bool { return liveHeap() < before+size/2 })
		})
	}
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // Pools outlive one.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
