package log_test

import (
	"context"
	"fmt"

	"github.com/runnel-dev/runnel/internal/exampletest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
)

func ExampleOpen() {
	deployment := exampletest.Start()
	defer deployment.Stop()
	id := deployment.Say("Where is order 7?")

	ctx := context.Background()
	nc, err := log.Connect(deployment.URL)
	check(err)
	defer nc.Close()
	l, err := log.Open(ctx, nc, log.Options{})
	check(err)
	defer l.Close()
	state, _, err := l.Load(ctx, id)
	check(err)
	fmt.Printf("%s was asked: %s\n", state.Spec.Agent, run.TextOf(state.Spec.Input[0]))
	// Output: shop was asked: Where is order 7?
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
