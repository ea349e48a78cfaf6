package runnel_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/runnel-dev/runnel/"

// within reports whether path is the package root or one below it.
func within(path, root string) bool { return path == root || strings.HasPrefix(path, root+"/") }

func TestImportRules(t *testing.T) {
	// From each package to all that it links, directly or not.
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./pkg/...", "./internal/a2ui", "./internal/budget", "./services/...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		deps[paths[0]] = paths[1:]
	}
	forbid := func(root string, banned ...string) {
		t.Helper()
		matched := false
		for path, links := range deps {
			if !within(path, module+root) {
				continue
			}
			matched = true
			for _, link := range links {
				for _, ban := range banned {
					if within(link, ban) {
						t.Errorf("%s must not depend on %s", path, link)
					}
				}
			}
		}
		if !matched {
			t.Errorf("a rule names %s, which has no package", root)
		}
	}

	for _, pure := range []string{"pkg/run", "internal/budget", "pkg/ui", "internal/a2ui", "services/runner/internal/loop"} {
		forbid(pure, "github.com/nats-io", "net/http")
	}
	forbid("pkg/client", "github.com/nats-io")
	forbid("pkg", "github.com/nats-io/nats-server", module+"services")
	services, err := os.ReadDir("services")
	if err != nil {
		t.Fatal(err)
	}
	for _, service := range services {
		for _, other := range services {
			if other.Name() != service.Name() {
				forbid("services/"+service.Name(), module+"services/"+other.Name())
			}
		}
	}
}

// With a replace, "go install" refuses the module.
func TestNoReplace(t *testing.T) {
	for _, name := range []string{"go.mod", "go.work"} {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if regexp.MustCompile(`(?m)^\s*replace\b`).Match(data) {
			t.Errorf("%s has a replace directive", name)
		}
	}
}
