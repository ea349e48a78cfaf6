package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/store"
)

const (
	// patience bounds each wait for NATS. A whole copy has no limit.
	patience = time.Minute

	// unfinished stands in for the format while a restore runs, so that no service opens the store.
	unfinished = "unfinished restore "
)

func workName(namespace string) string { return store.StreamName(namespace, store.WorkStream) }

// belongs relies on namespaces having no underscore.
func belongs(stream, namespace string) bool {
	return strings.HasPrefix(strings.TrimPrefix(stream, "OBJ_"), store.StreamName(namespace, ""))
}

// survey returns a namespace's queue, if it has one, and its other streams by
// name, each as its leader has it. It waits for a cluster to elect those.
func survey(ctx context.Context, js jetstream.JetStream, namespace string) (work *Stream, streams []Stream, err error) {
	err = persist(ctx, func(ctx context.Context) error {
		work, streams = nil, nil
		if _, err := js.AccountInfo(ctx); errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			return backoff.Permanent(err)
		}
		list := js.StreamNames(ctx)
		var names []string
		for name := range list.Name() {
			if belongs(name, namespace) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range names {
			stream, err := js.Stream(ctx, name)
			if err != nil {
				return fmt.Errorf("stream %s: %w", name, err)
			}
			info := stream.CachedInfo()
			if info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Leader == "" {
				return fmt.Errorf("stream %s has no leader", name)
			}
			if s := (Stream{info.Config, info.State}); name == workName(namespace) {
				work = &s
			} else {
				streams = append(streams, s)
			}
		}
		return list.Err()
	})
	if err != nil {
		err = fmt.Errorf("list the streams: %w", err)
	}
	return work, streams, err
}

// persist tries until it succeeds, or patience runs out.
func persist(ctx context.Context, try func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, patience/6)
		defer cancel()
		err := try(ctx)
		if errors.Is(err, nats.ErrConnectionClosed) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(patience),
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 10 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second}))
	return err
}
