// Package manual checks the Markdown against itself and against the product.
package manual

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

var (
	checkout = os.DirFS("../..")

	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	code        = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// pages returns each Markdown file's text, without its code blocks.
func pages(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name == "bin" || entry.Name() == "node_modules" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			all[name] = fenced.ReplaceAllString(read(t, name), "")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// anchors returns the ids that GitHub gives a page's headings.
func anchors(page string) map[string]bool {
	ids := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		id := slug
		for n := 1; ids[id]; n++ {
			id = fmt.Sprintf("%s-%d", slug, n)
		}
		ids[id] = true
	}
	return ids
}

func TestLinksResolve(t *testing.T) {
	all := pages(t)
	for name, page := range all {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			} else if anchor != "" && !anchors(all[target])[anchor] {
				t.Errorf("%s links to %s, which is no heading", name, match[1])
			}
		}
	}
}

// lists fails for each of the words that the page does not have.
func lists(t *testing.T, name, page string, words []string) {
	t.Helper()
	if len(words) == 0 {
		t.Errorf("found nothing to look for in %s", name)
	}
	for _, word := range words {
		if !strings.Contains(page, word) {
			t.Errorf("%s lacks %s", name, word)
		}
	}
}

func TestEveryPageIsInTheREADME(t *testing.T) {
	names, _ := fs.Glob(checkout, "docs/*.md")
	_, table, _ := strings.Cut(read(t, "README.md"), "\n## Manual\n")
	lists(t, "the README's table", table, names)
}

func TestEveryImportablePackageIsListed(t *testing.T) {
	var packages []string
	for _, pattern := range []string{"pkg/*/*.go", "pkg/*/*/*.go", "services/*/*.go"} {
		names, _ := fs.Glob(checkout, pattern)
		for _, name := range names {
			packages = append(packages, "`"+path.Dir(name)+"`")
		}
	}
	lists(t, "go-api.md", read(t, "docs/go-api.md"), slices.Compact(packages))
}

func TestEveryFrameIsListed(t *testing.T) {
	var kinds []string
	fields := new(pb.Frame).ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range fields.Len() {
		kinds = append(kinds, "`"+fields.Get(i).JSONName()+"`")
	}
	lists(t, "frames.md", read(t, "docs/frames.md"), kinds)
}

// The access table has a row for every route, as TestAccess checks.
func TestEveryRouteIsListed(t *testing.T) {
	row := regexp.MustCompile(`(?m)^\d.* ([A-Z]+ /(?:v1|agui|copilotkit|genui)/[^\s?]*)`)
	argument := regexp.MustCompile(`/(\{\w+\}|shop|vault|1)`)
	var routes []string
	for _, match := range row.FindAllStringSubmatch(read(t, "access_table_test.go"), -1) {
		routes = append(routes, "`"+argument.ReplaceAllString(match[1], "/…")+"`")
	}
	lists(t, "routes.md", argument.ReplaceAllString(read(t, "docs/routes.md"), "/…"), routes)
}

func TestEveryConfigSectionIsListed(t *testing.T) {
	var schema struct{ Properties map[string]any }
	if err := json.Unmarshal([]byte(read(t, "runnel.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	var sections []string
	for name := range schema.Properties {
		sections = append(sections, "[`"+name+"`](")
	}
	lists(t, "configuration.md", read(t, "docs/configuration.md"), sections)
}
