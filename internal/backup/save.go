package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/store"
	"github.com/runnel-dev/runnel/pkg/log"
)

// Streams refer to each other, and NATS cannot copy several at one instant.
var errLive = errors.New("a store that is being written cannot be copied whole: stop Runnel's services, leave NATS running, and try again")

// Save writes a backup of a namespace to w. It refuses a store that has a runner
// or that changes meanwhile. After any error, what w holds cannot be restored.
func Save(ctx context.Context, nc *nats.Conn, namespace string, w io.Writer, progress Progress) (*Manifest, error) {
	if err := log.CheckNamespace(namespace); err != nil {
		return nil, err
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	m, err := describe(ctx, js, namespace)
	if err != nil {
		return nil, err
	}
	work, err := js.Stream(ctx, m.Work.Config.Name)
	if err != nil {
		return nil, err
	}
	if err := checkNoRunner(ctx, work); err != nil {
		return nil, err
	}
	out, reconnects := newWriter(w), nc.Stats().Reconnects
	if err := out.putJSON(manifestKind, m); err != nil {
		return nil, err
	}
	// The backup's instant is the end of this read. The rest must stand still around it.
	if err := saveQueue(ctx, work, out); err != nil {
		return nil, fmt.Errorf("stream %s: %w", m.Work.Config.Name, err)
	}
	meter := newMeter(m, progress)
	for _, s := range m.Streams {
		if err := download(ctx, nc, s, out, meter); err != nil {
			return nil, fmt.Errorf("stream %s: %w", s.Config.Name, err)
		}
	}
	if err := checkUnchanged(ctx, js, m); err != nil {
		return nil, err
	}
	if nc.Stats().Reconnects != reconnects {
		return nil, errors.New("the connection to NATS was lost during the backup: try again")
	}
	return m, out.end()
}

func describe(ctx context.Context, js jetstream.JetStream, namespace string) (*Manifest, error) {
	work, streams, err := survey(ctx, js, namespace)
	if err != nil {
		return nil, err
	}
	if work == nil {
		return nil, fmt.Errorf("there is no store in namespace %q", namespace)
	}
	format, err := strconv.Atoi(work.Config.Metadata[store.FormatKey])
	switch {
	case strings.HasPrefix(work.Config.Metadata[store.FormatKey], unfinished):
		return nil, fmt.Errorf("namespace %q holds a restore that has not finished", namespace)
	case err != nil:
		return nil, fmt.Errorf("stream %s is not Runnel's", work.Config.Name)
	case format > store.Format:
		return nil, store.TooNew("store", format)
	}
	return &Manifest{
		Format: format, Namespace: namespace, Taken: time.Now().UTC(), NATS: js.Conn().ConnectedServerVersion(),
		Work: *work, Streams: streams,
	}, nil
}

// checkNoRunner refuses at once what [checkUnchanged] would refuse at the end.
func checkNoRunner(ctx context.Context, work jetstream.Stream) error {
	lane, err := work.Consumer(ctx, string(log.ControlLane))
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		return nil
	case err == nil && lane.CachedInfo().NumWaiting > 0:
		return fmt.Errorf("a runner is at work, and %w", errLive)
	}
	return err
}

func checkUnchanged(ctx context.Context, js jetstream.JetStream, m *Manifest) error {
	_, now, err := survey(ctx, js, m.Namespace)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(m.Streams, now, same) {
		return fmt.Errorf("the store changed during the backup, and %w", errLive)
	}
	return nil
}

// same reports whether a stream still holds what it held, but for what has expired.
func same(before, after Stream) bool {
	return before.Config.Name == after.Config.Name && before.State.LastSeq == after.State.LastSeq &&
		(before.State.Msgs == after.State.Msgs || before.Config.AllowMsgTTL)
}
