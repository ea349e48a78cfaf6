//go:build wide

package wide

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	"github.com/runnel-dev/runnel/internal/bustest"
	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/client"
)

// page is the number of rows that a list gives unless asked for more.
const page = 50

// list returns a job that reads so many rows, which must all be there and differ.
func list[Row any](rows int, open func(*site, context.Context) iter.Seq2[Row, error], id func(Row) string) job {
	return func(s *site, ctx context.Context, _ order) (receipt, error) {
		began, seen := time.Now(), map[string]bool{}
		for row, err := range open(s, ctx) {
			if err != nil {
				return receipt{}, err
			}
			if seen[id(row)] {
				return receipt{}, fmt.Errorf("a list has %s twice", id(row))
			}
			if seen[id(row)] = true; len(seen) == rows {
				break
			}
		}
		return receipt{whole: time.Since(began)}, expect("the number of rows", len(seen), rows)
	}
}

func listRuns(rows int, f client.RunFilter) job {
	return list(rows, func(s *site, ctx context.Context) iter.Seq2[api.ListedRun, error] { return s.api.Runs(ctx, f) },
		func(r api.ListedRun) string { return r.ID })
}

func listThreads(rows int) job {
	return list(rows, func(s *site, ctx context.Context) iter.Seq2[api.ThreadHead, error] { return s.api.Threads(ctx) },
		func(t api.ThreadHead) string { return t.ID })
}

func listApprovals(rows int) job {
	return list(rows, func(s *site, ctx context.Context) iter.Seq2[api.Approval, error] { return s.api.Approvals(ctx) },
		func(a api.Approval) string { return a.Run })
}

func listMessages(rows int, thread string) job {
	return list(rows, func(s *site, ctx context.Context) iter.Seq2[api.Message, error] { return s.api.History(ctx, thread) },
		func(m api.Message) string { return m.ID })
}

// listTasks returns a job that reads the first page of A2A tasks, which must be full.
func listTasks(c *a2aclient.Client) job {
	return func(_ *site, ctx context.Context, _ order) (receipt, error) {
		began := time.Now()
		answer, err := c.ListTasks(ctx, &a2a.ListTasksRequest{})
		if err != nil {
			return receipt{}, err
		}
		return receipt{whole: time.Since(began)}, expect("the number of tasks", len(answer.Tasks), page)
	}
}

// settle waits for the runners, and for a list that follows the log to catch up.
func (s *site) settle(listed job) {
	s.AwaitIdle()
	bustest.Eventually(s.t, "all is listed", func() bool {
		_, err := s.attempt(listed, order{})
		return err == nil
	})
}
