package api_test

import (
	"fmt"
	"log"

	"github.com/go-json-experiment/json"

	"github.com/runnel-dev/runnel/pkg/api"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

// A problem document is an error, whose code package refusal can tell.
func ExampleProblem() {
	problem := &api.Problem{}
	body := `{"title": "Bad Request", "status": 400, "code": "invalid_request", "detail": "message is missing"}`
	if err := json.Unmarshal([]byte(body), problem); err != nil {
		log.Fatal(err)
	}
	fmt.Println(refusal.Is(problem, refusal.Invalid), problem.Detail)
	// Output: true message is missing
}
