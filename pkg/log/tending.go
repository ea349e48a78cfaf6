package log

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// tendLease is how long a record stays with a replica that has died.
const tendLease = 5 * time.Second

// WebhooksKind is the kind of the records that [WebhooksKey] names.
const WebhooksKind = "webhooks"

// WebhooksKey names the record of a thread's push configs, which is erased with the thread.
func WebhooksKey(h *pb.Header) Key {
	return Key{Kind: WebhooksKind, Owner: h.GetOwner(), ID: h.GetThread()}
}

// HasRecords reports whether anyone has a record of the kind, or had one a moment ago.
func (l *Log) HasRecords(ctx context.Context, kind string) (bool, error) {
	e, err := l.last(ctx, place{stream: l.streamName(recordStream), subject: l.Subject("record", kind, ">")})
	return e.at != 0, err
}

// TendRecords gives the newest version of each record of a kind to one replica's
// tend, at least once, until ctx is done or it fails. So to write such a record is
// also to queue work on it. Unless it is rewritten first, a version comes again
// after the time that tend returns, if that is positive.
func (l *Log) TendRecords(ctx context.Context, kind string, tend func(data []byte) (again time.Duration)) error {
	create, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := l.js.CreateOrUpdateConsumer(create, l.streamName(recordStream), jetstream.ConsumerConfig{
		Durable:       kind,
		FilterSubject: l.Subject("record", kind, ">"),
		AckWait:       tendLease,
		MaxAckPending: -1, // Each record that is to come again is one.
	})
	if err != nil {
		return err
	}
	var g errgroup.Group
	g.SetLimit(maxParallel)
	defer func() { _ = g.Wait() }()
	return pull(ctx, consumer, []jetstream.PullMessagesOpt{jetstream.PullMaxMessages(maxParallel)}, func(msg jetstream.Msg) error {
		g.Go(func() error { // If either signal is lost, the version merely comes again.
			if isDeleted(msg.Data()) {
				return msg.Ack()
			}
			if again := tend(msg.Data()); again > 0 {
				return msg.NakWithDelay(again)
			}
			return msg.Ack()
		})
		return nil
	})
}
