package subscriber_test

import (
	"context"
	"fmt"

	"github.com/runnel-dev/runnel/internal/exampletest"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/subscriber"
)

// A subscriber in a process of its own needs only the bus.
func ExampleSubscriber_Run() {
	deployment := exampletest.Start()
	defer deployment.Stop()
	deployment.Say("Where is order 7?")

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	nc, err := log.Connect(deployment.URL)
	check(err)
	defer nc.Close()
	l, err := log.Open(ctx, nc, log.Options{})
	check(err)
	defer l.Close()
	endings := &subscriber.Subscriber{
		Name:      "endings",
		Kinds:     []string{"ended"},
		FromStart: true,
		Handle: func(_ context.Context, d subscriber.Delivery) error {
			fmt.Println("a run of", d.Owner.Subject, "is", d.Frame.GetEnded().Outcome)
			stop()
			return nil
		},
	}
	check(endings.Run(ctx, l))
	// Output: a run of ana is COMPLETED
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
