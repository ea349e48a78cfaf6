package a2aedge

import (
	"context"
	"errors"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/runnel-dev/runnel/pkg/command"
	"github.com/runnel-dev/runnel/pkg/log"
	"github.com/runnel-dev/runnel/pkg/run"
	"github.com/runnel-dev/runnel/pkg/turn"
)

// filesOf holds files back while a reply may yet begin, since that comes first.
func filesOf(r *turn.Result, replied bool) []run.File {
	if !replied && r.State.End == nil {
		return nil
	}
	return r.Files
}

// fileArtifact shows a file by its URL, or describes it until [handler.embed] adds its content.
func fileArtifact(f run.File) *a2a.Artifact {
	part := &a2a.Part{Content: a2a.URL(f.Url), Filename: f.Name, MediaType: f.MediaType}
	if f.Url == "" {
		part = dataPart(object{fileKey: file{ID: f.Id, Filename: f.Name, MediaType: f.MediaType, Size: f.Size}})
	}
	return &a2a.Artifact{ID: a2a.ArtifactID(f.Key), Name: f.Name, Parts: a2a.ContentParts{part}}
}

// task shows a turn as a task, with the content of its files.
func (h *handler) task(ctx context.Context, v view, r *turn.Result) (*a2a.Task, error) {
	task := v.task(r)
	return task, h.embed(ctx, r, task.Artifacts...)
}

// embed gives the artifacts of stored files their content, as far as one answer
// holds it. A file that has expired stays a description.
func (h *handler) embed(ctx context.Context, r *turn.Result, artifacts ...*a2a.Artifact) error {
	if r.Files == nil {
		return nil
	}
	shown := map[a2a.ArtifactID]*a2a.Artifact{}
	for _, a := range artifacts {
		shown[a.ID] = a
	}
	room := uint64(command.MaxFileBytes)
	for _, f := range r.Files {
		if f.Url != "" || f.Size > room {
			continue
		}
		room -= f.Size // Shown or not, so that a stream embeds what a task does.
		a := shown[a2a.ArtifactID(f.Key)]
		if a == nil {
			continue
		}
		stored, err := h.edge.Runs.Log().OpenBlob(ctx, r.State.Header(), f.Blob)
		if errors.Is(err, log.ErrNoBlob) {
			continue
		}
		content := make([]byte, f.Size)
		if err == nil {
			_, err = io.ReadFull(stored, content)
		}
		if err != nil {
			return err
		}
		a.Parts = a2a.ContentParts{{Content: a2a.Raw(content), Filename: f.Name, MediaType: f.MediaType}}
	}
	return nil
}

// embedUpdate embeds the file that an event of the watched turn shows, if any.
func (h *handler) embedUpdate(ctx context.Context, w *turn.Watch, event a2a.Event) error {
	if u, ok := event.(*a2a.TaskArtifactUpdateEvent); ok && u.LastChunk && u.Artifact.ID != replyID {
		return h.embed(ctx, w.Result(), u.Artifact)
	}
	return nil
}
