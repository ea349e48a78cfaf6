package run

import (
	"iter"
	"slices"

	pb "github.com/runnel-dev/runnel/proto/runnel/v1"
)

// distinguish gives the messages of a whole branch the ids that [State.Follow]
// gives them. A runner follows only the prompt window, so it stores a client's
// id as it came if its first use lies before the window.
func distinguish(thread []*pb.Message) {
	taken, first := make(map[string]bool, len(thread)), 0
	for i, m := range thread {
		if m.Run != thread[first].Run {
			first = i
		}
		if taken[m.Id] {
			m.Id = inputID(m.Run, i-first)
		}
		if taken[m.Id] = true; i > 0 {
			m.Parent = thread[i-1].Id
		}
	}
}

// NamesInput reports whether the run's client chose the id of one of its messages.
func NamesInput(spec *pb.Spec) bool {
	return slices.ContainsFunc(spec.GetInput(), func(m *pb.Message) bool { return m.Id != "" })
}

// Files yields the files that are attached to the messages.
func Files(messages []*pb.Message) iter.Seq[*pb.Blob] {
	return func(yield func(*pb.Blob) bool) {
		for _, m := range messages {
			for _, p := range m.Parts {
				if file := p.GetFile(); file != nil && !yield(file) {
					return
				}
			}
		}
	}
}

// FilePart returns an attachment as a start takes it.
func FilePart(name, mediaType string, content []byte) *pb.Part {
	return &pb.Part{Kind: &pb.Part_File{File: &pb.Blob{Name: name, MediaType: mediaType, Content: content}}}
}
