package log

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/runnel-dev/runnel/internal/store"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// shards is the number of hash buckets. It is part of the stored format.
const shards = 64

// A place is a subject and the stream that holds it.
type place struct {
	stream, subject string
	rollup          bool
	life            time.Duration // Of a message written here. Zero is for ever.
	batch           int           // How many messages to read at once. Zero is pageMessages.
}

// replacing returns the place at which a write removes all earlier messages.
func (p place) replacing() place {
	p.rollup = true
	return p
}

// Subject returns the subject with these tokens in the log's namespace.
func (l *Log) Subject(tokens ...string) string {
	return l.namespace + "." + strings.Join(tokens, ".")
}

func (l *Log) streamName(kind string) string { return store.StreamName(l.namespace, kind) }

func (l *Log) partitionName(kind string, partition int) string {
	return l.streamName(kind) + "_" + strconv.Itoa(partition)
}

func (l *Log) partitionOf(shard int) int { return shard * l.partitions / shards }

func shardOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % shards) }

func shardToken(shard int) string { return fmt.Sprintf("%02d", shard) }

func (l *Log) place(stream, noun, key string) place {
	shard := shardOf(key)
	return place{stream: l.partitionName(stream, l.partitionOf(shard)), subject: l.Subject(noun, shardToken(shard), key)}
}

func (l *Log) runPlace(id string) place { return l.place(runStream, "run", id) }

func (l *Log) liveSubject(id string) string { return l.Subject("live", shardToken(shardOf(id)), id) }

func (l *Log) threadPlace(h *pb.Header) place {
	return l.place(threadStream, "thread", ThreadKey(h))
}

func (l *Log) summaryPlace(key string) place { return l.place(threadStream, "summary", key) }

func (l *Log) catalogPlace(id string) place { return l.place(threadStream, "catalog", id) }

// IsRunID reports whether id is a ULID as we write them. Nothing else that a
// client sent may enter a subject unhashed.
func IsRunID(id string) bool {
	parsed, err := ulid.ParseStrict(id)
	return err == nil && parsed.String() == id
}
