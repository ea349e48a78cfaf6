package log

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// These hashes name what is stored, so their bytes are part of the format.

// Hash turns any list of texts into one subject token of 128 bits.
func Hash(parts ...string) string { return fields{}.with(parts...).hash() }

// PersonHash names a person's thing of one kind, whatever client they use.
func PersonHash(kind string, p *pb.Principal) string { return fields{}.with(kind).person(p).hash() }

// ThreadKey names a thread among those of all owners.
func ThreadKey(h *pb.Header) string { return fields{}.owner(h.GetOwner()).with(h.GetThread()).hash() }

// StartKey returns the hash under which starts of one key in one thread meet.
func StartKey(h *pb.Header, key string) string { return Hash(ThreadKey(h), key) }

// fields are texts, each after its length, so that no two lists have the same bytes.
type fields []byte

func (f fields) with(parts ...string) fields {
	for _, p := range parts {
		f = append(binary.AppendUvarint(f, uint64(len(p))), p...)
	}
	return f
}

func (f fields) person(p *pb.Principal) fields {
	return f.with(p.GetTenant(), p.GetIssuer(), p.GetSubject())
}

func (f fields) owner(p *pb.Principal) fields { return f.person(p).with(p.GetClient()) }

var tokenEncoding = base32.HexEncoding.WithPadding(base32.NoPadding)

func (f fields) hash() string {
	sum := sha256.Sum256(f)
	return tokenEncoding.EncodeToString(sum[:16])
}
