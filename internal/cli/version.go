package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/runnel-dev/runnel/internal/store"
)

type versionCommand struct{ jsonFlag }

func (c *versionCommand) Run(s *streams) error {
	v := struct {
		Version string `json:"version"`
		Format  int    `json:"storeFormat"`
		Go      string `json:"go"`
	}{"(devel)", store.Format, runtime.Version()}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/runnel-dev/runnel" {
				v.Version = cmp.Or(module.Version, v.Version)
			}
		}
	}
	if c.JSON {
		return s.out.json(v)
	}
	s.out.line(plain(fmt.Sprintf("runnel %s, store format %d, %s", v.Version, v.Format, v.Go)))
	return s.out.err
}
