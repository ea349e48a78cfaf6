package run_test

import (
	"fmt"
	"log"

	"github.com/runnel-dev/runnel/pkg/run"
	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

func ExampleFold() {
	state, err := run.Fold("r1", []*pb.Frame{
		{Seq: 1, Kind: &pb.Frame_Started{Started: &pb.Started{Spec: &pb.Spec{Agent: "shop"}}}},
		{Seq: 2, Kind: &pb.Frame_Claimed{Claimed: &pb.Claimed{}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Spec.Agent, "is", state.Status, "at frame", state.Seq)

	if err := state.Apply(&pb.Frame{Seq: 3, Kind: &pb.Frame_Ended{Ended: &pb.Ended{Outcome: pb.Ended_CANCELLED}}}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Status, "as", state.End.Outcome)
	// Output:
	// shop is running at frame 2
	// ended as CANCELLED
}
