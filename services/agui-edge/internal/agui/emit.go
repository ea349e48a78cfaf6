package agui

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/runnel-dev/runnel/internal/wire"
)

func (e *Encoder) custom(name string, value any) { e.emit(custom{"CUSTOM", name, value}) }

// marshalling takes broken Unicode for U+FFFD, in reading too, and sorts maps.
var marshalling = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func (e *Encoder) emit(event any) {
	if e.skipping || e.err != nil {
		return
	}
	var data []byte
	if data, e.err = json.Marshal(event, marshalling); e.err == nil {
		e.sink(e.state.Seq, data)
	}
}

// delta writes the kind of event that a token becomes, without allocating.
func (e *Encoder) delta(opening, id, delta string) {
	if e.skipping || delta == "" {
		return
	}
	b := wire.AppendString(append(e.buf[:0], opening...), id)
	e.buf = append(wire.AppendString(append(b, `,"delta":`...), delta), '}')
	e.sink(e.state.Seq, e.buf)
}
