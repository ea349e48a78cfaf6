package log

import (
	"cmp"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/store"
)

// minPayload is the least that a server and a stream must take in one message.
const minPayload = 1 << 20

// checkServer refuses a server that lacks message schedules, which came with
// 2.12, or whose messages are smaller than ours.
func (l *Log) checkServer() error {
	name, version := l.nc.ConnectedServerName(), l.nc.ConnectedServerVersion()
	if store.OlderServer(version, "2.12") {
		return fmt.Errorf("NATS server %s is version %s; Runnel needs 2.12 or later", name, version)
	}
	if limit := l.nc.MaxPayload(); limit > 0 && limit < minPayload {
		return fmt.Errorf("NATS server %s has a max_payload of %d bytes; Runnel needs 1 MiB", name, limit)
	}
	return nil
}

// unfit says how a stream would lose data or fail its job, or nothing if it would
// not. A quota that refuses new messages loses none.
func unfit(has, want jetstream.StreamConfig) string {
	switch {
	case has.Storage != jetstream.FileStorage:
		return "has memory storage, which a restart empties; it needs file storage"
	case has.PersistMode == jetstream.AsyncPersistMode:
		return "has persist_mode async, which acknowledges what it has not stored"
	case has.Retention != want.Retention:
		return fmt.Sprintf("has %s retention; it needs %s", has.Retention, want.Retention)
	case has.MaxAge > 0:
		return fmt.Sprintf("has a max_age of %s, which would remove data that is in use; unset it, and use the config's retention", has.MaxAge)
	case has.MaxMsgs > 0 && has.Discard == jetstream.DiscardOld:
		return fmt.Sprintf("has a max_msgs of %d and discards old messages; unset one of the two", has.MaxMsgs)
	case has.MaxBytes > 0 && has.Discard == jetstream.DiscardOld:
		return fmt.Sprintf("has a max_bytes of %d and discards old messages; unset one of the two", has.MaxBytes)
	case max(has.MaxMsgsPerSubject, 0) != want.MaxMsgsPerSubject:
		return fmt.Sprintf("has a max_msgs_per_subject of %d; it needs %d", has.MaxMsgsPerSubject, cmp.Or(want.MaxMsgsPerSubject, -1))
	case has.MaxMsgSize > 0 && has.MaxMsgSize < minPayload:
		return fmt.Sprintf("has a max_msg_size of %d; it needs 1 MiB", has.MaxMsgSize)
	case has.Sealed, has.NoAck, has.DenyPurge:
		return "has sealed, no_ack or deny_purge set; it needs none of them"
	case want.AllowRollup && !has.AllowRollup:
		return "needs allow_rollup_hdrs"
	case want.AllowDirect && !has.AllowDirect:
		return "needs allow_direct"
	case want.AllowMsgTTL && !has.AllowMsgTTL:
		return "needs allow_msg_ttl"
	case want.AllowMsgSchedules && !has.AllowMsgSchedules:
		return "needs allow_msg_schedules"
	case want.RePublish != nil && (has.RePublish == nil || *has.RePublish != *want.RePublish):
		return fmt.Sprintf("needs to republish %s on %s", want.RePublish.Source, want.RePublish.Destination)
	}
	return ""
}
