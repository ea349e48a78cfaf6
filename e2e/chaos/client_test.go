//go:build chaos

package chaos

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/runnel-dev/runnel/e2e/chaos/internal/check"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

const (
	// silence is how long a client bears a silent connection before it tries the
	// other edge. It is past the 6 seconds within which a command is answered.
	silence    = 8 * time.Second
	retryPause = 200 * time.Millisecond
	// jobTime is how long a job may take, whatever befalls it.
	jobTime = 2 * time.Minute
)

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// A client does one job as a careful user would: after any failure it tries the
// other edge, with the same key or from its cursor. It is a value, so that each
// goroutine has its own.
type client struct {
	*site
	ctx        context.Context
	job, actor string
	edge       int
}

func (s *site) client(job string, edge int) client {
	ctx, cancel := context.WithTimeout(s.t.Context(), jobTime)
	s.t.Cleanup(cancel)
	return client{site: s, ctx: ctx, job: job, actor: "customer", edge: edge}
}

// try makes one request, and passes on each whole line of its answer.
func (c client) try(service, method, path, key, body string, line func(status int, text string)) (status int, err error) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	edges := c.edges[service]
	req, err := http.NewRequestWithContext(ctx, method, "http://"+edges[c.edge%len(edges)].Addr+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+c.actor+"-key-for-chaos")
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	res, err := web.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	for lines := bufio.NewReader(res.Body); ; watchdog.Reset(silence) {
		text, err := lines.ReadString('\n')
		if err != nil && err != io.EOF {
			return 0, err
		}
		if text != "" {
			line(res.StatusCode, text)
		}
		if err != nil {
			return res.StatusCode, nil
		}
	}
}

// again moves to the other edge, and reports whether there is time to go on. A
// 503, a 504 and a broken connection are the only failures that are allowed.
func (c *client) again(what string, status int, body string) bool {
	switch status {
	case 0, http.StatusOK:
		c.tally("client: connections given up or cut")
	case http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		c.tally(fmt.Sprint("client: answers of ", status))
	default:
		c.t.Errorf("job %s: %s: %d %s", c.job, what, status, body)
		return false
	}
	c.edge++
	time.Sleep(retryPause)
	if c.ctx.Err() != nil {
		c.t.Errorf("job %s: %s: stalled; the last answer was %d %s", c.job, what, status, body)
	}
	return c.ctx.Err() == nil
}

// post reports whether the request was accepted, rather than beaten by another.
func (c client) post(service, path, key, body string, answer any) bool {
	for {
		var text string
		status, _ := c.try(service, http.MethodPost, path, key, body, func(_ int, line string) { text += line })
		switch {
		case status/100 == 2:
			if err := json.Unmarshal([]byte(text), answer); err != nil {
				c.t.Errorf("job %s: POST %s: %v", c.job, path, err)
			}
			return true
		case status == http.StatusConflict && strings.HasPrefix(path, "/v1/runs/"):
			return false
		case !c.again("POST "+path, status, text):
			return false
		}
	}
}

// watch passes on the events of a stream until take says that it has ended.
func (c client) watch(service, path string, take func(check.Event) (ended bool)) {
	var cursor uint32
	for ended := false; ; {
		var event check.Event
		var refusal string
		status, _ := c.try(service, http.MethodGet, fmt.Sprint(path, "?after=", cursor), "", "", func(status int, line string) {
			field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			switch {
			case status != http.StatusOK:
				refusal += line
			case field == "id":
				id, _ := strconv.ParseUint(value, 10, 32)
				event.ID = uint32(id)
			case field == "data":
				event.Data = value
			case line == "\n" && event.Data != "":
				ended, cursor = take(event), max(cursor, event.ID)
				event = check.Event{}
			}
		})
		if ended || !c.again(fmt.Sprint("GET ", path, " after ", cursor), status, refusal) {
			return
		}
		c.tally("client: rejoins at " + service)
	}
}

func (c client) startBody(thread, tools string) string {
	return fmt.Sprintf(`{"thread": %q, "message": "do %s %s"}`, thread, c.job, tools)
}

// start returns the run that does the job, or "" after a failure.
func (c client) start(thread, tools string) string {
	var answer json.RawMessage
	if !c.post("agui-edge", "/v1/runs", c.job, c.startBody(thread, tools), &answer) {
		return ""
	}
	return c.acknowledged(string(answer))
}

// acknowledged notes the answer to a start, and returns its run.
func (c client) acknowledged(body string) string {
	var answer struct{ Run string }
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		c.t.Errorf("job %s: %s: %v", c.job, body, err)
	}
	c.witness(func(e *check.Evidence) { e.Starts = append(e.Starts, check.Start{Key: c.job, Run: answer.Run}) })
	return answer.Run
}

// follow reads a run's frames to their end.
func (c client) follow(run string, react func(*pb.Frame)) {
	view := check.NativeView{Run: run}
	c.watch("agui-edge", "/v1/runs/"+run+"/frames", func(e check.Event) bool {
		f := &pb.Frame{}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(e.Data), f); err != nil || f.Seq != e.ID {
			c.t.Errorf("job %s: event %d is %s: %v", c.job, e.ID, e.Data, err)
		}
		view.Frames = append(view.Frames, f)
		react(f)
		return f.GetEnded() != nil
	})
	c.witness(func(e *check.Evidence) { e.Native = append(e.Native, view) })
}

// followAGUI re-attaches after each interrupt too, since another client decides.
func (c client) followAGUI(run string) {
	view := check.EventView{Run: run}
	c.watch("agui-edge", "/agui/shop/runs/"+run, func(e check.Event) bool {
		view.Events = append(view.Events, e)
		var event struct {
			Type    string
			Outcome struct{ Type string }
		}
		_ = json.Unmarshal([]byte(e.Data), &event) // The checker reports it.
		return event.Type == "RUN_ERROR" || event.Type == "RUN_FINISHED" && event.Outcome.Type != "interrupt"
	})
	c.witness(func(e *check.Evidence) { e.AGUI = append(e.AGUI, view) })
}

func (c client) followTrees(run string) {
	read := func() (events []check.Event) {
		c.watch("genui", "/genui/runs/"+run, func(e check.Event) bool {
			events = append(events, e)
			return strings.HasPrefix(e.Data, `{"ended"`)
		})
		return events
	}
	view := check.TreeView{Run: run, Events: read(), Replay: read()}
	c.witness(func(e *check.Evidence) { e.GenUI = append(e.GenUI, view) })
}

func (c client) decide(run, call string, verdict pb.Decision_Verdict) {
	word := strings.ToLower(verdict.String())
	body := fmt.Sprintf(`{"decisions": [{"call": %q, "verdict": %q}]}`, call, word)
	c.command(check.Command{Run: run, Call: call, Verdict: verdict}, "/decisions", call+word, body)
}

func (c client) cancel(run string) { c.command(check.Command{Run: run}, "/cancel", "", "") }

func (c client) command(m check.Command, path, key, body string) {
	var answer struct{ Seq uint32 }
	m.SentAt = time.Now()
	m.Accepted = c.post("agui-edge", "/v1/runs/"+m.Run+path, key, body, &answer)
	m.Seq = answer.Seq
	c.witness(func(e *check.Evidence) { e.Commands = append(e.Commands, m) })
}

// turn does the job over A2A.
func (c client) turn(tools string) {
	var answer struct {
		Task struct {
			ID        string
			Status    struct{ State string }
			Artifacts []struct{ Parts []struct{ Text string } }
		}
	}
	c.actor = "bot"
	body := fmt.Sprintf(`{"message": {"messageId": %q, "role": "ROLE_USER", "parts": [{"text": "do %[1]s %s"}]}}`, c.job, tools)
	if !c.post("a2a-edge", "/a2a/shop/message:send", "", body, &answer) {
		return
	}
	task := check.Task{Run: answer.Task.ID, State: answer.Task.Status.State}
	for _, artifact := range answer.Task.Artifacts {
		for _, part := range artifact.Parts {
			task.Reply += part.Text
		}
	}
	c.witness(func(e *check.Evidence) { e.Tasks = append(e.Tasks, task) })
}
