package config_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runnel-dev/runnel/internal/config"
)

func TestMCPToolInheritsFromItsServer(t *testing.T) {
	server := config.MCPServer{Kind: "read", Roles: []string{"staff"}}
	lead := config.Approval{Role: "lead"}
	for _, test := range []struct{ own, want config.MCPTool }{
		{config.MCPTool{}, config.MCPTool{Kind: "read", Roles: []string{"staff"}}},
		{config.MCPTool{Roles: []string{"admin"}}, config.MCPTool{Kind: "read", Roles: []string{"admin"}}},
		{config.MCPTool{Approval: lead}, config.MCPTool{Kind: "action", Roles: []string{"staff"}, Approval: lead}},
	} {
		if diff := cmp.Diff(test.want, server.Rules(test.own)); diff != "" {
			t.Error(diff)
		}
	}
}
