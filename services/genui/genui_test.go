package genui_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/internal/edge"
	"github.com/runnel-dev/runnel/internal/must"
	"github.com/runnel-dev/runnel/internal/uitest"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/ui"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
	"github.com/runnel-dev/runnel/services/genui"
)

// A fixture is one of ana's runs, which the test writes, and an edge to read it.
type fixture struct {
	t      *testing.T
	log    *log.Log
	url    string
	header *pb.Header
	at     log.Position
	seq    uint32
}

func newFixture(t *testing.T, catalog *ui.Catalog) *fixture {
	bus := bustest.Server(t)
	f := &fixture{t: t, log: bustest.Log(t, bus)}
	runs, mux := must.Get(command.NewClient(bustest.Log(t, bus))), http.NewServeMux()
	t.Cleanup(runs.Close)
	genui.Register(mux, &edge.Edge{
		Runs: runs, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Serving: t.Context(),
		Authenticate: func(r *http.Request) (*pb.Actor, time.Time, error) {
			return &pb.Actor{Principal: &pb.Principal{Subject: cmp.Or(r.URL.Query().Get("as"), "ana")}}, time.Time{}, nil
		},
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	f.header = &pb.Header{Owner: &pb.Principal{Subject: "ana"}, Thread: "t", Run: ulid.Make().String()}
	f.url = server.URL + "/genui/runs/" + f.header.Run
	started := &pb.Started{Spec: &pb.Spec{Actor: &pb.Actor{Principal: f.header.Owner}, Thread: "t"}}
	if catalog != nil {
		started.Catalog = must.Get(f.log.PutCatalog(bustest.Context(t), must.Get(catalog.MarshalJSON())))
	}
	f.append(&pb.Frame{Kind: &pb.Frame_Started{Started: started}}, uitest.StepStarted("m1"))
	return f
}

func (f *fixture) append(frames ...*pb.Frame) {
	for _, frame := range frames {
		f.seq++
		frame.Seq = f.seq
	}
	f.at = must.Get(f.log.Append(bustest.Context(f.t), f.header, f.at, frames))
}

func (f *fixture) get(query string) *http.Response {
	response := must.Get(http.DefaultClient.Do(must.Get(http.NewRequestWithContext(bustest.Context(f.t), http.MethodGet, f.url+"?"+query, nil))))
	f.t.Cleanup(func() { response.Body.Close() })
	return response
}

// A screen is what a client has made of the events so far.
type screen struct {
	trees  map[string]map[string]any
	cursor string
	ended  string
	body   io.Closer
	lines  *bufio.Scanner
}

func newScreen() *screen { return &screen{trees: map[string]map[string]any{}, cursor: "0"} }

func (s *screen) join(f *fixture, form string) *screen {
	if s.body != nil {
		s.body.Close()
	}
	body := f.get("form=" + form + "&after=" + s.cursor).Body
	s.body, s.lines = body, bufio.NewScanner(body)
	return s
}

// read applies one event.
func (s *screen) read(t *testing.T) {
	t.Helper()
	for s.lines.Scan() {
		if id, ok := strings.CutPrefix(s.lines.Text(), "id: "); ok {
			s.cursor = id
		}
		data, ok := strings.CutPrefix(s.lines.Text(), "data: ")
		if !ok {
			continue
		}
		var e struct {
			ID, Withdrawn, Ended string
			Partial              bool
			Root                 any
			Patch                json.RawMessage
		}
		err := json.Unmarshal([]byte(data), &e)
		switch {
		case e.Ended != "":
			s.ended = e.Ended
		case e.Withdrawn != "":
			delete(s.trees, e.ID)
		default:
			if s.trees[e.ID] == nil || e.Patch == nil {
				s.trees[e.ID] = map[string]any{"root": e.Root}
			}
			if s.trees[e.ID]["partial"] = e.Partial; e.Patch != nil {
				err = uitest.Apply(s.trees[e.ID], e.Patch)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	t.Fatalf("the stream stopped at %s with %v: %v", s.cursor, s.trees, s.lines.Err())
}

func (s *screen) shows(want string) bool {
	var trees map[string]map[string]any
	return json.Unmarshal([]byte(want), &trees) == nil && reflect.DeepEqual(s.trees, trees)
}

var forms = []string{"patches", "trees"}

// Each stage of this run must reach a client without any later frame, whether
// it stays connected, is cut off after every event, or arrives late.
func TestEveryClientSeesEveryStage(t *testing.T) {
	const input = `{"type":"Card","children":[{"type":"Text","props":{"text":"Sales are up."}}]}`
	final := string(must.Get(ui.Builtin().Check([]byte(input))).JSON())
	write := func(call, args string) []*pb.Frame {
		frames := []*pb.Frame{uitest.CallStarted(call, ui.RenderTool)}
		for delta := range slices.Chunk([]byte(args), 4) {
			frames = append(frames, uitest.CallArgs(call, string(delta)))
		}
		return frames
	}
	preview := func(call, text string) string {
		return `"` + call + `:ui:0":{"partial":true,"root":{"id":"root","type":"Card","props":{},"incomplete":true,` +
			`"children":[{"id":"root.0","type":"Text","props":{"text":"` + text + `"},"incomplete":true}]}}`
	}
	cut := strings.Index(input, " are")
	for _, form := range forms {
		t.Run(form, func(t *testing.T) {
			f := newFixture(t, ui.Builtin())
			steady, flaky := newScreen().join(f, form), newScreen()
			stage := func(want string, frames ...*pb.Frame) {
				f.append(frames...)
				for _, s := range []*screen{steady, newScreen().join(f, form)} {
					for !s.shows(want) {
						s.read(t)
					}
				}
				// An event without a cursor comes again, so the next try reads one more.
				for n := 1; !flaky.shows(want); n++ {
					cursor := flaky.join(f, form).cursor
					for i := 0; i < n && !flaky.shows(want); i++ {
						flaky.read(t)
					}
					if flaky.cursor != cursor {
						n = 0
					}
				}
			}
			stage(`{`+preview("a", "Sales")+`,"b:ui:0":{"partial":true,"root":null}}`, slices.Concat(write("a", input[:cut]), write("b", `{"ty`))...)
			stage(`{}`, uitest.StepWithdrawn(), uitest.StepStarted("m2"))
			stage(`{`+preview("c", "Sales")+`}`, slices.Concat(write("d", `{"type":"Nope"}`), write("c", input[:cut]))...)
			stage(`{`+preview("c", "Sales are")+`}`, uitest.CallArgs("c", " are"))
			shown := `{"c:ui:0":{"partial":false,"root":` + final + `}}`
			stage(shown, uitest.CallArgs("c", input[cut+4:]), uitest.StepFinished(pb.StepFinished_DONE),
				uitest.Component("c", final), uitest.ToolFinished("c"), uitest.ToolFinished("d"))

			f.append(uitest.Ended())
			for _, s := range []*screen{steady, flaky.join(f, form), newScreen().join(f, form)} {
				for s.ended == "" {
					s.read(t)
				}
				if !s.shows(shown) || s.ended != "completed" {
					t.Errorf("ended %q with %v", s.ended, s.trees)
				}
			}
		})
	}
}

func TestFinalTreesNeedNoCatalog(t *testing.T) {
	f := newFixture(t, nil)
	f.append(uitest.CallStarted("a", "lookup"), uitest.StepFinished(pb.StepFinished_DONE),
		uitest.Component("a", `{"id":"root"}`), uitest.ToolFinished("a"), uitest.Ended())
	const end = "id: 7\ndata: {\"ended\":\"completed\"}\n\n"
	for query, want := range map[string]string{
		"":           "id: 5\n" + `data: {"id":"a:ui:0","partial":false,"patch":[{"op":"add","path":"/root","value":{"id":"root"}}],"text":"words"}` + "\n\n" + end,
		"form=trees": "id: 7\n" + `data: {"id":"a:ui:0","partial":false,"root":{"id":"root"},"text":"words"}` + "\n\n" + end,
		"after=5":    end,
		"after=7":    end,
	} {
		if got := string(must.Get(io.ReadAll(f.get(query).Body))); got != want {
			t.Errorf("?%s gave\n%swant\n%s", query, got, want)
		}
	}
}

func TestAPrivateToolShowsItsTreesAndNothingElse(t *testing.T) {
	f := newFixture(t, ui.Builtin())
	started, args := uitest.CallStarted("a", "risk_score"), uitest.CallArgs("a", `{"type":"Text","props":{"text":"secret"}}`)
	started.GetCallStarted().Private, args.Private = true, true
	f.append(started, args, uitest.StepFinished(pb.StepFinished_DONE),
		uitest.Component("a", `{"id":"root"}`), uitest.ToolFinished("a"), uitest.Ended())
	for _, form := range forms {
		if got := string(must.Get(io.ReadAll(f.get("form=" + form).Body))); !strings.Contains(got, `{"id":"root"}`) || strings.Contains(got, "secret") {
			t.Errorf("%s gave\n%s", form, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t, ui.Builtin())
	for query, want := range map[string]string{
		"as=bob":    `"status":404`,
		"form=html": "form must be patches or trees",
		"after=x":   "must be a frame number",
		"after=3":   "past the end",
	} {
		response := f.get(query)
		if got := string(must.Get(io.ReadAll(response.Body))); response.StatusCode/100 != 4 || !strings.Contains(got, want) {
			t.Errorf("?%s gave %d %s", query, response.StatusCode, got)
		}
	}
}
