package log_test

import (
	"testing"

	"github.com/runnel-dev/runnel/pkg/log"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A store that an earlier build wrote is found under these.
func TestStoredHashesKeepTheirBytes(t *testing.T) {
	owner := &pb.Principal{Tenant: "acme", Issuer: "idp", Subject: "ana", Client: "app"}
	thread := &pb.Header{Owner: owner, Thread: "t"}
	for _, c := range []struct{ name, got, want string }{
		{"thread", log.ThreadKey(thread), "COU5T7QNR1PHK5FBJ7CROG494C"},
		{"start", log.StartKey(thread, "k"), "1JVJOC4RVORL4EDKF1T125GF4O"},
		{"person", log.PersonHash("usage", owner), "JGBQ9HJER6GL580DIK6B2HH2F4"},
		{"list", string(log.RunsOf(owner)), "0E8T3ESG22FHCM919N58SMN0F8"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, c.got, c.want)
		}
	}
}
