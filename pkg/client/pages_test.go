package client_test

import (
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/runnel-dev/runnel/pkg/client"
	"github.com/runnel-dev/runnel/pkg/model/script"
)

func TestAListGoesOnPastEmptyPagesWithItsFilter(t *testing.T) {
	s := openShop(t, script.Always(script.Text("Hi.")))
	s.trouble = func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, map[string]string{
			"outcome=failed":          `{"runs":[],"next":"a"}`,
			"cursor=a&outcome=failed": `{"runs":[],"next":"b"}`,
			"cursor=b&outcome=failed": `{"runs":[{"id":"old"}]}`,
		}[r.URL.Query().Encode()])
	}
	var ids []string
	for r, err := range s.as("ana").Runs(s.ctx, client.RunFilter{Outcome: "failed"}) {
		ids = append(ids, must(r, err)(t).ID)
	}
	if !slices.Equal(ids, []string{"old"}) {
		t.Errorf("got %v", ids)
	}
}
