package runnel_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/runnel-dev/runnel"
	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/client"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

func clientOf(t *testing.T, url, token string) *client.Client {
	c, err := client.New(url, client.Options{Token: token})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(http.DefaultClient.CloseIdleConnections)
	return c
}

// exported returns a function that joins the files of a person's archive that match a pattern.
func exported(t *testing.T, admin *client.Client, p api.Person) func(pattern string) string {
	var data bytes.Buffer
	if err := admin.Export(t.Context(), p, &data); err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(data.Bytes()), int64(data.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return func(pattern string) string {
		var all strings.Builder
		names, _ := fs.Glob(archive, pattern)
		for _, name := range names {
			content, err := fs.ReadFile(archive, name)
			if err != nil {
				t.Fatal(err)
			}
			all.Write(content)
		}
		return all.String()
	}
}

func TestAnAdminExportsAndErasesAPerson(t *testing.T) {
	d := deploy(t)
	e := d.newEstate(t)
	e.delegate(t)
	d.must(t, d.callers["cli"], "POST /v1/runs", `{"message": "From another app"}`)
	admin, person := clientOf(t, d.url, d.callers["adm"].token), api.Person{Issuer: d.idp.URL, Subject: owner}

	read := exported(t, admin, person)
	for _, want := range [][2]string{
		{"grants.jsonl", e.names["{grant}"]}, {"usage.jsonl", ownersModel}, {"audit.jsonl", `"tool":"lose"`},
		{"threads/*/thread.json", e.names["{thread}"]}, {"threads/*/thread.json", `"client":"third-party"`},
		{"threads/*/messages.jsonl", "Lose " + marker}, {"threads/*/runs/*", "Write off " + marker}, {"threads/*/files/" + e.names["{file}"], marker},
	} {
		if got := read(want[0]); !strings.Contains(got, want[1]) {
			t.Errorf("%s lacks %s: %.500s", want[0], want[1], got)
		}
	}
	if grants := read("grants.jsonl"); strings.Contains(grants, "Hash") {
		t.Errorf("the grants hold a token's hash: %s", grants)
	}

	if _, err := admin.Erase(t.Context(), person); err != nil {
		t.Fatal(err)
	}
	var progress *api.Erasure
	bustest.Eventually(t, "the erasure is done", func() bool {
		progress, _ = admin.Erasure(t.Context(), person)
		return progress != nil && progress.Done
	})
	if progress.Threads != 2 || progress.Grants != 1 {
		t.Errorf("the erasure reports %+v", progress)
	}
	read = exported(t, admin, person)
	if left := read("grants.jsonl") + read("threads/*/thread.json"); left != "" || !strings.Contains(read("usage.jsonl"), ownersModel) {
		t.Errorf("only the ledger's rows should stay; there is %s, and the usage is %s", left, read("usage.jsonl"))
	}
}

func TestAClientStopsAtAnExpiredRun(t *testing.T) {
	url, _ := start(t, runnel.Options{}, process(t, "{models: {m: {provider: demo}}, agents: {shop: {model: m}}, retention: {threads: 1ms}}"))
	c := clientOf(t, url, "")
	started, err := c.Start(t.Context(), api.StartRequest{Message: "hi"})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = c.Cancel(t.Context(), started.Run) // It may have ended.
	bustest.Eventually(t, "the run has expired", func() bool {
		_, err = c.Run(t.Context(), started.Run)
		return refusal.Is(err, refusal.Gone)
	})
	var errs []error
	for _, err := range c.Frames(t.Context(), started.Run, 2) {
		errs = append(errs, err)
	}
	for _, err := range c.Events(t.Context(), started.Thread, "") {
		errs = append(errs, err)
	}
	if len(errs) != 2 || !refusal.Is(errs[0], refusal.Gone) || !refusal.Is(errs[1], refusal.Gone) {
		t.Errorf("the two streams gave %v", errs)
	}
}
