package config

import "time"

// Retention says how long idle threads are kept. Zero is for ever.
type Retention struct {
	Threads   time.Duration `yaml:"threads" doc:"How long a thread is kept after its last change, such as 720h."`
	Transient time.Duration `yaml:"transient" doc:"The same for transient threads, such as A2A contexts."`
}
