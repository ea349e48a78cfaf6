package cli

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runnel-dev/runnel/internal/config"
)

const (
	defaultConfig = "runnel.yaml"
	schemaFile    = "runnel.schema.json" // As the starter names it.
)

//go:embed starter.yaml
var starter []byte

type initCommand struct {
	File string `arg:"" optional:"" default:"${config}" help:"The file to write, or a folder for it; ${config} by default."`
}

func (initCommand) Help() string {
	return `It also writes runnel.schema.json beside it, from which editors complete and check the keys. It never overwrites a file.

Examples:

  runnel init
  runnel init deploy/staging.yaml`
}

func (c *initCommand) Run(s *streams) error {
	if info, err := os.Stat(c.File); err == nil && info.IsDir() || c.File == "" || os.IsPathSeparator(c.File[len(c.File)-1]) {
		c.File = filepath.Join(c.File, defaultConfig)
	}
	dir := filepath.Dir(c.File)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := create(c.File, starter); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and init never overwrites; name another file", c.File)
	} else if err != nil {
		return err
	}
	if err := create(filepath.Join(dir, schemaFile), config.Schema()); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	s.out.line(plain("Wrote "), bold.of(c.File), plain(". Next:\n"))
	s.out.line(plain(fmt.Sprintf("  %[1]s serve --config %[2]s\n  %[1]s chat", s.name, shellWord(c.File))), dim.of("    # in another terminal"))
	return nil
}

// create writes a file that does not exist yet.
func create(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return cmp.Or(err, f.Close())
}
