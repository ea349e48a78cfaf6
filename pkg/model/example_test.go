package model_test

import (
	"context"
	"fmt"
	"log"

	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// echo is a model that repeats the last message.
type echo struct{}

func (echo) Generate(_ context.Context, req *model.Request, w model.Writer) (model.Reply, error) {
	w.Text("You said: ")
	w.Text(run.TextOf(req.Messages[len(req.Messages)-1]))
	return model.Reply{Usage: &pb.Usage{Model: "echo"}}, nil
}

// A program gives its own model to runnel.Options.Models, and the runner calls it.
func ExampleModel() {
	var m model.Model = echo{}
	var written script.Transcript
	req := &model.Request{Messages: []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts("hello")}}}
	if _, err := m.Generate(context.Background(), req, &written); err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.TextOf(written.Message()))
	// Output: You said: hello
}
