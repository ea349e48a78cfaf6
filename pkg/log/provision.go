package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/store"
)

const (
	runStream    = "RUNS"
	threadStream = "THREADS"
	workStream   = store.WorkStream
	blobBucket   = "BLOBS"
)

// attach finds or makes the streams. It keeps trying while the cause may pass:
// a cluster that has no leader yet, or streams that a runner has yet to make.
func (l *Log) attach(ctx context.Context, opts Options) error {
	var cause error
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		attempt, cancel := context.WithTimeout(ctx, 2*requestTimeout)
		defer cancel()
		err := l.attachOnce(attempt, opts)
		if denial := l.violation(); err != nil && denial != nil {
			err = backoff.Permanent(denial)
		}
		if _, final := errors.AsType[*backoff.PermanentError](err); err != nil && !final && ctx.Err() == nil && fmt.Sprint(cause) != err.Error() {
			opts.Logger.Info("waiting for the log", "cause", err)
		}
		if ctx.Err() == nil {
			cause = err
		}
		return struct{}{}, err
	}, retryPolicy()...)
	if err != nil && ctx.Err() != nil && cause != nil {
		if errors.Is(cause, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("no runner has created the streams of namespace %q yet: %w", l.namespace, cause)
		}
		return cause
	}
	return err
}

func (l *Log) attachOnce(ctx context.Context, opts Options) error {
	if err := l.checkServer(); err != nil {
		return backoff.Permanent(err)
	}
	// The work stream comes first: whoever creates it fixes the partitions.
	want, replicas := l.workConfig(cmp.Or(opts.Partitions, 1)), opts.Replicas
	if replicas == 0 && l.nc.ConnectedClusterName() != "" {
		replicas = 3
	}
	work, err := l.find(ctx, opts, want, replicas)
	if err != nil {
		return err
	}
	if err := l.readMetadata(work.Metadata, opts); err != nil {
		return backoff.Permanent(err)
	}
	replicas = cmp.Or(opts.Replicas, work.Replicas)
	for _, want := range append(l.configs(), want) {
		has, err := l.find(ctx, opts, want, replicas)
		if err == nil && opts.Provision {
			err = l.grow(ctx, opts, has, want, replicas)
		}
		if err != nil {
			return err
		}
	}
	l.blobs, err = l.js.ObjectStore(ctx, l.streamName(blobBucket))
	return err
}

// find returns a stream's config as it stands, having made the stream if it may.
func (l *Log) find(ctx context.Context, opts Options, config jetstream.StreamConfig, replicas int) (jetstream.StreamConfig, error) {
	stream, err := l.js.Stream(ctx, config.Name)
	if opts.Provision && errors.Is(err, jetstream.ErrStreamNotFound) {
		config.Replicas = replicas
		stream, err = l.js.CreateStream(ctx, config)
	}
	if err != nil {
		return config, streamError(config.Name, err)
	}
	return stream.CachedInfo().Config, nil
}

// grow adds the subjects and replicas that a stream lacks. It takes nothing away.
func (l *Log) grow(ctx context.Context, opts Options, has, want jetstream.StreamConfig, replicas int) error {
	if why := unfit(has, want); why != "" {
		return backoff.Permanent(fmt.Errorf("stream %s %s", has.Name, why))
	}
	if opts.Replicas != 0 && has.Replicas > opts.Replicas {
		return backoff.Permanent(fmt.Errorf("stream %s has %d replicas, and nats.replicas is %d: raise that, since Runnel removes no copy", has.Name, has.Replicas, opts.Replicas))
	}
	lacking := slices.DeleteFunc(want.Subjects, func(s string) bool { return slices.Contains(has.Subjects, s) })
	if len(lacking) == 0 && has.Replicas >= replicas {
		return nil
	}
	has.Subjects, has.Replicas = append(has.Subjects, lacking...), max(has.Replicas, replicas)
	if _, err := l.js.UpdateStream(ctx, has); err != nil {
		return streamError(has.Name, err)
	}
	opts.Logger.Info("grew a stream", "stream", has.Name, "replicas", has.Replicas, "new_subjects", len(lacking))
	return nil
}

// The server's answers that no wait changes.
const (
	errCodeInvalidConfig   jetstream.ErrorCode = 10052
	errCodeSubjectsOverlap jetstream.ErrorCode = 10065
	errCodeNeedsCluster    jetstream.ErrorCode = 10074
)

func streamError(name string, err error) error {
	err = fmt.Errorf("stream %s: %w", name, err)
	final := []jetstream.ErrorCode{errCodeInvalidConfig, errCodeSubjectsOverlap, errCodeNeedsCluster}
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && slices.Contains(final, api.ErrorCode) {
		return backoff.Permanent(err)
	}
	return err
}

// configs describes every stream but the work stream.
func (l *Log) configs() (all []jetstream.StreamConfig) {
	for p := range l.partitions {
		runs := l.partitionConfig(runStream, p, "run")
		runs.RePublish = &jetstream.RePublish{Source: l.Subject("run", ">"), Destination: l.Subject("live", ">")}
		all = append(all, runs, l.partitionConfig(threadStream, p, "thread", "summary", "catalog", "note", "statement"))
	}
	return append(all, l.journalConfig(), l.indexConfig(), l.recordConfig(), l.blobConfig())
}

func (l *Log) readMetadata(metadata map[string]string, opts Options) error {
	format, err1 := strconv.Atoi(metadata[store.FormatKey])
	if format > store.Format {
		return store.TooNew("store", format)
	}
	partitions, err2 := strconv.Atoi(metadata[store.PartitionsKey])
	if err1 != nil || err2 != nil || partitions < 1 || partitions > shards {
		return fmt.Errorf("stream %s is not Runnel's, or a restore has not finished: choose another namespace, or restore again", l.streamName(workStream))
	}
	if opts.Partitions != 0 && opts.Partitions != partitions {
		return fmt.Errorf("the store has %d partitions, not %d: the number is fixed at first start", partitions, opts.Partitions)
	}
	l.partitions = partitions
	return nil
}

func (l *Log) workConfig(partitions int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:              l.streamName(workStream),
		Subjects:          []string{l.Subject("work", ">")},
		Retention:         jetstream.WorkQueuePolicy,
		AllowMsgSchedules: true,
		AllowRollup:       true,
		Metadata:          map[string]string{store.FormatKey: strconv.Itoa(store.Format), store.PartitionsKey: strconv.Itoa(partitions)},
	}
}

func (l *Log) partitionConfig(kind string, partition int, nouns ...string) jetstream.StreamConfig {
	config := jetstream.StreamConfig{
		Name:        l.partitionName(kind, partition),
		Description: "Runnel: " + strings.Join(nouns, ", "),
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
		AllowRollup: true,
	}
	for shard := range shards {
		if l.partitionOf(shard) == partition {
			for _, noun := range nouns {
				config.Subjects = append(config.Subjects, l.Subject(noun, shardToken(shard), "*"))
			}
		}
	}
	return config
}
