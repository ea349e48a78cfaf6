package command_test

import (
	"context"
	"fmt"

	"github.com/runnel-dev/runnel/internal/exampletest"
	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/turn"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A surface of your own reaches the runners over the bus, as an edge does.
func ExampleNewClient() {
	deployment := exampletest.Start()
	defer deployment.Stop()

	ctx := context.Background()
	nc, err := log.Connect(deployment.URL)
	check(err)
	defer nc.Close()
	l, err := log.Open(ctx, nc, log.Options{})
	check(err)
	defer l.Close()
	runs, err := command.NewClient(l)
	check(err)
	defer runs.Close()

	result, err := turn.Run(ctx, turn.Over(runs), turn.Input{
		Actor: &pb.Actor{Principal: &pb.Principal{Subject: "ana"}},
		Text:  "Where is order 7?",
		Via:   "sms",
	})
	check(err)
	fmt.Println(result.Text)
	// Output: It has shipped.
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
