package openai_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/runnel-dev/runnel/internal/mockmodel"
	"github.com/runnel-dev/runnel/pkg/model"
	"github.com/runnel-dev/runnel/pkg/model/openai"
	"github.com/runnel-dev/runnel/pkg/model/script"
	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// A program gives such a model to runnel.Options.Models, and the runner calls it.
func ExampleNew() {
	provider := httptest.NewServer(&mockmodel.Handler{Model: script.Always(script.Text("It has ", "shipped."))})
	defer provider.Close()

	m, err := openai.New(openai.Options{BaseURL: provider.URL + "/v1", Model: "qwen3"})
	if err != nil {
		log.Fatal(err)
	}
	var written script.Transcript
	_, err = m.Generate(context.Background(), &model.Request{
		Instructions: "You help with orders.",
		Messages:     []*pb.Message{{Role: pb.Message_USER, Parts: run.TextParts("Where is order 7?")}},
	}, &written)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.TextOf(written.Message()))
	// Output: It has shipped.
}
