package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	pageMessages = 512
	pageBytes    = 1 << 20
	maxReaders   = 32
	// readPatience outlasts the election of a new leader.
	readPatience = 10 * time.Second
)

// ErrUnavailable, wrapped in the error of a read, says that NATS did not answer.
var ErrUnavailable = errors.New("the log is unavailable")

var errGone = errors.New("the messages are gone")

// An entry is one stored message. The zero entry means that there is none.
type entry struct {
	at      Position
	data    []byte
	subject string
	time    time.Time // When it was stored.
}

type getRequest struct {
	Seq  Position `json:"seq,omitzero"`
	Last string   `json:"last_by_subj,omitzero"`
	Next string   `json:"next_by_subj,omitzero"`

	Batch    int `json:"batch,omitzero"`
	MaxBytes int `json:"max_bytes,omitzero"`
}

// last returns the subject's newest message, as the leader has it.
func (l *Log) last(ctx context.Context, p place) (entry, error) {
	return l.askLeader(ctx, p, getRequest{Last: p.subject})
}

// askLeader reads one message at the stream's leader. The client's own gets go
// to any replica, and a replica may lag.
func (l *Log) askLeader(ctx context.Context, p place, req getRequest) (entry, error) {
	e, err := l.get(ctx, p, req)
	if err != nil && !errors.Is(err, nats.ErrPermissionViolation) {
		e, err = backoff.Retry(ctx, func() (entry, error) {
			if !l.nc.IsConnected() {
				return entry{}, backoff.Permanent(errors.New("not connected to NATS"))
			}
			return l.get(ctx, p, req)
		}, append(retryPolicy(), backoff.WithMaxElapsedTime(readPatience))...)
	}
	if err != nil {
		return entry{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return e, nil
}

func (l *Log) get(ctx context.Context, p place, req getRequest) (entry, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	body, err := json.Marshal(req)
	if err != nil {
		return entry{}, err
	}
	subject := "$JS.API.STREAM.MSG.GET." + p.stream
	msg, err := l.nc.RequestWithContext(ctx, subject, body)
	if err != nil {
		return entry{}, l.unlessDenied(subject, err)
	}
	var resp struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Seq     Position  `json:"seq"`
			Data    []byte    `json:"data"`
			Subject string    `json:"subject"`
			Time    time.Time `json:"time"`
		} `json:"message"`
	}
	if err := json.Unmarshal(msg.Data, &resp); err != nil {
		return entry{}, err
	}
	if resp.Error != nil && resp.Error.ErrorCode != jetstream.JSErrCodeMessageNotFound {
		return entry{}, resp.Error
	}
	return entry{resp.Message.Seq, resp.Message.Data, resp.Message.Subject, resp.Message.Time}, nil
}

// page returns some of the messages that follow after. The caller knows that
// there is at least one.
func (l *Log) page(ctx context.Context, p place, after Position) ([]entry, error) {
	if entries := l.pageFromReplica(ctx, p, after); len(entries) > 0 {
		return entries, nil
	}
	e, err := l.askLeader(ctx, p, getRequest{Seq: after + 1, Next: p.subject})
	if err == nil && e.at == 0 {
		err = fmt.Errorf("%s after %d: %w", p.subject, after, errGone)
	}
	return []entry{e}, err
}

// pageFromReplica returns as much as one replica gives, which is nothing if it
// lags or fails.
func (l *Log) pageFromReplica(ctx context.Context, p place, after Position) (entries []entry) {
	select {
	case l.readers <- struct{}{}:
		defer func() { <-l.readers }()
	case <-ctx.Done():
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sub, err := l.askBatch(p, after)
	if err != nil {
		return nil
	}
	defer func() { _ = sub.Unsubscribe() }()
	for previous := "0"; ; {
		msg, err := sub.NextMsgWithContext(ctx)
		// A status ends the batch. Each message names the one sent before it, so one that the bus lost shows.
		if err != nil || msg.Header.Get("Status") != "" || msg.Header.Get(jetstream.LastSequenceHeader) != previous {
			return entries
		}
		previous = msg.Header.Get(jetstream.SequenceHeader)
		at, err1 := strconv.ParseUint(previous, 10, 64)
		stored, err2 := time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
		if err1 != nil || err2 != nil {
			return entries
		}
		entries = append(entries, entry{Position(at), msg.Data, msg.Header.Get(jetstream.SubjectHeader), stored})
	}
}

// askBatch sends a batched direct get. jetstreamext.GetBatch would take the
// answers on an inbox under that of the connection's requests, and so have
// each of them sent and parsed twice.
func (l *Log) askBatch(p place, after Position) (*nats.Subscription, error) {
	body, err := json.Marshal(getRequest{Seq: after + 1, Next: p.subject, Batch: cmp.Or(p.batch, pageMessages), MaxBytes: pageBytes})
	if err != nil {
		return nil, err
	}
	sub, err := l.nc.SubscribeSync(l.nc.NewInbox())
	if err != nil {
		return nil, err
	}
	if err := l.nc.PublishRequest("$JS.API.DIRECT.GET."+p.stream, sub.Subject, body); err != nil {
		return nil, errors.Join(err, sub.Unsubscribe())
	}
	return sub, nil
}

// scan visits, in order, the messages that follow after, up to and including
// the one at until.
func (l *Log) scan(ctx context.Context, p place, after, until Position, visit func(entry) error) error {
	for after < until {
		entries, err := l.page(ctx, p, after)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if after = e.at; after > until {
				break
			}
			if err := visit(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// collect adds to entries what [Log.scan] visits.
func (l *Log) collect(ctx context.Context, entries []entry, p place, after, until Position) ([]entry, error) {
	err := l.scan(ctx, p, after, until, func(e entry) error {
		entries = append(entries, e)
		return nil
	})
	return entries, err
}

// share lets the callers who want one subject up to one position have one read,
// which outlives any one of them.
func share[T any](ctx context.Context, l *Log, p place, until Position, read func(context.Context) (T, error)) (result T, err error) {
	select {
	case <-ctx.Done():
		return result, ctx.Err()
	case r := <-l.replays.DoChan(fmt.Sprint(p.subject, " ", until), func() (any, error) { return read(context.WithoutCancel(ctx)) }):
		return r.Val.(T), r.Err
	}
}
