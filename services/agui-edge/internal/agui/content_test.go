package agui_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/services/agui-edge/internal/agui"
)

func TestInlineMediaIsKeptByContentOrWarnedOf(t *testing.T) {
	in, err := agui.ParseInput([]byte(`{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":[
		{"type":"image","source":{"type":"data","mimeType":"image/png","value":"/9j/4AAQ"},"metadata":{"filename":"a.png"}},
		{"type":"document","source":{"type":"data","mimeType":"application/zip","value":"UEsDBA=="}}]}]}`), "")
	if err != nil {
		t.Fatal(err)
	}
	files := slices.Collect(run.Files(in.Messages))
	if len(files) != 1 || len(in.Warnings) != 1 || !strings.Contains(fmt.Sprint(in.Warnings), "application/zip") {
		t.Fatalf("got the files %v and the warnings %v", files, in.Warnings)
	}
	if found, err := command.FileType(files[0]); found != "image/jpeg" || files[0].Name != "a.png" {
		t.Errorf("%s is %s, %v; want a JPEG", files[0].Name, found, err)
	}
}

// A client that cuts text in the middle of an emoji sends half of a surrogate pair.
func TestEarlierMessagesSurviveBrokenUnicode(t *testing.T) {
	in, err := agui.ParseInput([]byte(`{"threadId":"t","runId":"r","messages":[
		{"id":"a","role":"user","content":[{"type":"text","text":"Hi \ud83d"}]},
		{"id":"b","role":"assistant","content":"Hi \ud83d"}]}`), "")
	if err != nil || len(in.Earlier) != 2 {
		t.Fatalf("got %v, %v", in, err)
	}
	for _, m := range in.Earlier {
		if text := run.TextOf(m); text != "Hi \uFFFD" || in.BeyondText {
			t.Errorf("message %s reads %q, and BeyondText is %v", m.Id, text, in.BeyondText)
		}
	}
}
