package log

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// Big values lie in the object store's layout, NATS ADR-20. Its own writer names
// chunks at random, so those of an upload that broke off or lost a race could
// never be found again, nor erased. Ours are named after their value.

const chunkBytes = 512 << 10

func blobName(h *pb.Header, id string) string { return ThreadKey(h) + "/" + id }

func (l *Log) objectPlace(kind, key string) place {
	bucket := l.streamName(blobBucket)
	return place{stream: "OBJ_" + bucket, subject: "$O." + bucket + "." + kind + "." + key}
}

func (l *Log) blobConfig() jetstream.StreamConfig {
	chunks, metas := l.objectPlace("C", ">"), l.objectPlace("M", ">")
	return jetstream.StreamConfig{
		Name:        chunks.stream,
		Description: "Runnel: big values",
		Subjects:    []string{chunks.subject, metas.subject},
		Discard:     jetstream.DiscardNew,
		AllowDirect: true,
		AllowRollup: true,
	}
}

func (l *Log) metaPlace(h *pb.Header, id string) place {
	return l.objectPlace("M", base64.URLEncoding.EncodeToString([]byte(blobName(h, id))))
}

// uploadKey names the chunks of one upload of a value.
func uploadKey(h *pb.Header, id, upload string) string { return Hash(blobName(h, id)) + "." + upload }

func (l *Log) putObject(ctx context.Context, h *pb.Header, id string, data []byte) error {
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: blobName(h, id)},
		Bucket:     l.streamName(blobBucket), NUID: uploadKey(h, id, rand.Text()), Size: uint64(len(data)),
	}
	digest := sha256.New()
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := l.upload(ctx, &nats.Msg{Subject: l.objectPlace("C", info.NUID).subject, Data: chunk}); err != nil {
			return err
		}
		digest.Write(chunk)
		info.Chunks++
	}
	info.Digest = jetstream.GetObjectDigestValue(digest)
	meta, err := json.Marshal(info)
	if err == nil {
		err = l.upload(ctx, &nats.Msg{Subject: l.metaPlace(h, id).subject, Data: meta, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}})
	}
	return err
}

func (l *Log) upload(ctx context.Context, msg *nats.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	_, err := l.js.PublishMsg(ctx, msg)
	return l.unlessDenied(msg.Subject, err)
}

// EraseBlob removes every upload of a big value of the thread that h names, whole or not.
func (l *Log) EraseBlob(ctx context.Context, h *pb.Header, id string) error {
	return errors.Join(l.purge(ctx, l.metaPlace(h, id)), l.purge(ctx, l.objectPlace("C", uploadKey(h, id, "*"))))
}
