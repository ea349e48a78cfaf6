package config

import (
	"fmt"
	"io"
	"os"
	"reflect"
)

// MaxSize bounds a config file, in bytes.
const MaxSize = 4 << 20

// Options say who reads the file. A section that the reader does not use is
// left zero, and its variables need not be set.
type Options struct {
	Runner bool // Read models, tools and agents.
	Edge   bool // Read auth, cors and public_url.
	A2A    bool // Read pact as well.
	// Getenv gives the value of a ${VARIABLE}. Nil means [os.Getenv].
	Getenv func(string) string
	// Check adds the problems that only the caller can find. It also sees a
	// config that has problems already, so that all are reported together.
	Check func(*Config, *Problems)
}

// Load reads the file at path, as [Parse] does.
func Load(path string, opts Options) (*Config, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return Parse(path, data, opts)
}

// Parse reads a config. Its error is a [*Problems], with a line of the form
// "name:12: tools.refund.kind: cause" for each.
func Parse(name string, data []byte, opts Options) (*Config, error) {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	p := &Problems{file: name, variables: map[string]string{}}
	if p.root = parseTree(data, p); p.root == nil {
		return nil, p
	}
	var c Config
	d := decoder{Problems: p, getenv: opts.Getenv, reads: map[string]bool{"": true, "runner": opts.Runner, "edge": opts.Edge, "a2a": opts.A2A}}
	d.decode(p.root, nil, reflect.ValueOf(&c).Elem(), "")
	c.check(p)
	if opts.Runner && opts.A2A {
		c.checkBrands(p)
	}
	if opts.Check != nil {
		opts.Check(&c, p)
	}
	if len(p.found) > 0 {
		return nil, p
	}
	return &c, nil
}
