package log

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// prefetchBytes bounds what waits for a reader. It must exceed the largest message.
	prefetchBytes = 2 << 20
	// prefetchSlots sizes the client's channel, which a limit in bytes alone would
	// make a million long. With its subjects no message is as short as 128 bytes, so
	// the bytes run out first, and there is room for the server's heartbeats.
	prefetchSlots = prefetchBytes / 128
	// pullHeartbeat is half the time for which a stalled consumer goes unnoticed.
	pullHeartbeat = 2 * time.Second
)

// consume visits the messages of a stream that follow after, in order and as they
// are stored, until ctx is done or it fails.
func (l *Log) consume(ctx context.Context, stream string, after Position, visit func(subject string, e entry) error) error {
	consumer, err := l.js.OrderedConsumer(ctx, stream, jetstream.OrderedConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       uint64(after) + 1,
		InactiveThreshold: readPatience,
	})
	if err != nil {
		return err
	}
	prefetch := []jetstream.PullMessagesOpt{
		jetstream.PullMaxMessagesWithBytesLimit(prefetchSlots, prefetchBytes),
		jetstream.PullThresholdMessages(1), // The limits are for each request, so send one at a time.
	}
	return pull(ctx, consumer, prefetch, func(msg jetstream.Msg) error {
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		return visit(msg.Subject(), entry{at: Position(meta.Sequence.Stream), data: msg.Data()})
	})
}

// pull visits a consumer's messages until ctx is done or it fails.
func pull(ctx context.Context, c jetstream.Consumer, prefetch []jetstream.PullMessagesOpt, visit func(jetstream.Msg) error) error {
	msgs, err := c.Messages(append(prefetch, jetstream.PullHeartbeat(pullHeartbeat))...)
	if err != nil {
		return err
	}
	defer msgs.Stop()
	// While the client replaces its consumer, only Stop ends its retries. If it then
	// succeeds, that Stop is lost, and only the context ends the wait for a message.
	defer context.AfterFunc(ctx, msgs.Stop)()
	for {
		msg, err := msgs.Next(jetstream.NextContext(ctx))
		if err == nil {
			err = visit(msg)
		}
		if err != nil {
			return err
		}
	}
}
