package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/client"
)

type threadsCommand struct {
	serverFlag
	List   threadsList   `cmd:"" default:"withargs" aliases:"ls" help:"List your threads, newest first. This is the default."`
	Show   threadsShow   `cmd:"" help:"Show a thread's messages."`
	Tail   threadsTail   `cmd:"" help:"Print the frames of a thread's turns as they come."`
	Cancel threadsCancel `cmd:"" help:"Stop a thread's active run, and those that are queued."`
}

func (threadsCommand) Help() string {
	return `Examples:

  runnel threads
  runnel threads show THREAD --limit 0
  runnel threads tail THREAD --json`
}

type threadArg struct {
	ID string `arg:"" name:"thread" help:"The thread's id."`
}

type threadsList struct{ listFlags }

func (c *threadsList) Run(ctx context.Context, threads *threadsCommand, s *streams) error {
	server, err := threads.client()
	if err != nil {
		return err
	}
	head := heading("THREAD", "STATUS", "UPDATED", "TITLE")
	return list(s, c.listFlags, server.Threads(ctx), "You have no threads.", head, func(t api.ThreadHead) []span {
		state := status("idle")
		if t.Active != "" {
			state = cyan.of("active")
		}
		if len(t.Queue) > 0 {
			state.text += fmt.Sprintf(" +%d", len(t.Queue))
		}
		return []span{plain(t.ID), state, plain(ago(t.UpdatedAt)), plain(t.Title)}
	})
}

type threadsShow struct {
	threadArg
	listFlags
}

func (c *threadsShow) Run(ctx context.Context, threads *threadsCommand, s *streams) error {
	server, err := threads.client()
	if err != nil {
		return err
	}
	t, err := server.Thread(ctx, c.ID)
	if err != nil {
		return err
	}
	messages, more, err := first(server.History(ctx, c.ID), c.Limit)
	if err != nil {
		return err
	}
	slices.Reverse(messages)
	if more {
		s.err.line(dim.of(fmt.Sprintf("These are the newest %d messages. --limit 0 shows all.", c.Limit)))
	}
	if c.JSON {
		return s.out.json(struct {
			*api.Thread
			Messages []api.Message `json:"messages"`
		}{t, messages})
	}
	s.out.line(bold.of(oneLine(cmp.Or(t.Title, t.ID))), dim.of(labelled("  active run: ", t.Active)))
	showMessages(s.out, messages)
	for _, p := range t.Proposals {
		s.out.line(yellow.of("? "), bold.of(request(p.Wait)), dim.of(" (run "+p.Run+")"))
	}
	return s.out.err
}

// showMessages writes a conversation as chat would have shown it.
func showMessages(out *screen, messages []api.Message) {
	tools := map[string]string{}
	for _, m := range messages {
		switch {
		case m.Role == "user":
			out.line(plain("\n"), promptMark, bold.of(m.Text))
		case m.Role == "event":
			out.line(dim.of("• " + m.Text))
		case m.Text != "" && m.Result == nil:
			out.line(plain(wrap(m.Text, out.columns)))
		}
		for _, f := range m.Files {
			out.line(dim.of("File: " + oneLine(cmp.Or(f.Name, f.MediaType))))
		}
		for _, call := range m.Calls {
			tools[call.ID] = call.Tool
			showCall(out, call.Tool, string(call.Input))
		}
		for _, tree := range m.Components {
			showTree(out, string(tree.Tree), tree.Text)
		}
		if tool, shown := tools[m.Call]; shown && m.Result != nil {
			showResult(out, tool, *m.Result)
		}
	}
}

type threadsTail struct {
	threadArg
	After string `env:"-" placeholder:"CURSOR" help:"Start after this cursor, which an earlier tail gave."`
	jsonFlag
	patienceFlag
}

func (c *threadsTail) Run(ctx context.Context, threads *threadsCommand, s *streams) error {
	server, err := threads.follower(ctx, c.patienceFlag, s)
	if err != nil {
		return err
	}
	cursor := c.After
	err = interruptible(ctx, func(ctx context.Context) error { return c.print(ctx, server, s, &cursor) })
	if e, ok := errors.AsType[*exit](err); ok && e.code == exitInterrupted {
		e.message = "" // That is how a tail usually ends.
	}
	if err != nil && cursor != c.After {
		s.err.line(dim.of("To go on from here: --after " + cursor))
	}
	return err
}

// print writes the thread's feed until it is deleted, and moves the cursor past what it has written.
func (c *threadsTail) print(ctx context.Context, server *client.Client, s *streams, cursor *string) error {
	var run string
	for e, err := range server.Events(ctx, c.ID, c.After) {
		switch {
		case err != nil:
		case c.JSON:
			err = s.out.encode(struct {
				api.ThreadEvent
				Cursor string `json:"cursor,omitzero"`
			}{e.ThreadEvent, e.Cursor})
		case e.Type == "deleted":
			s.out.line(dim.of("The thread has been deleted."))
		case e.Frame != nil:
			if e.Run != run {
				run = e.Run
				s.out.line(bold.of("Run " + run))
			}
			err = showFrame(s.out, e.Frame, c.jsonFlag)
		}
		if err != nil {
			return err
		}
		*cursor = e.Cursor
	}
	return nil
}

type threadsCancel struct{ threadArg }

func (c *threadsCancel) Run(ctx context.Context, threads *threadsCommand, s *streams) error {
	server, err := threads.client()
	if err != nil {
		return err
	}
	t, err := server.Thread(ctx, c.ID)
	if err != nil {
		return err
	}
	runs := t.Queue
	if t.Active != "" {
		runs = slices.Insert(runs, 0, t.Active)
	}
	if len(runs) == 0 {
		s.out.line(plain("The thread has no run to stop."))
	}
	// From the back, so that no run gets its turn meanwhile.
	for _, run := range slices.Backward(runs) {
		if err := cancelRun(ctx, server, run, s.out); err != nil {
			return err
		}
	}
	return nil
}
