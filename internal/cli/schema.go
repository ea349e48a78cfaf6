package cli

import (
	"github.com/runnel-dev/runnel/internal/config"
	"github.com/runnel-dev/runnel/internal/demo"
)

type schemaCommand struct{}

func (schemaCommand) Run(s *streams) error {
	s.out.write(plain(string(config.Schema())))
	return s.out.err
}

type demoConfigCommand struct{}

func (demoConfigCommand) Run(s *streams) error {
	s.out.write(plain(string(demo.Config)))
	return s.out.err
}
