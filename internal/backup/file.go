// Package backup copies a store to one file, and from that file to an empty NATS.
//
// A backup is the store as it stood at one instant, so a runner finds in it only
// what it could find after a crash. Messages keep their positions.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runnel-dev/runnel/internal/store"
	"github.com/runnel-dev/runnel/pkg/log"
)

// A file is the magic line and then entries: the manifest, the commands, the
// chunks of each stream closed by an empty one, and the end. An entry is a kind,
// a length of 32 bits, that many bytes, and the SHA-256 of the previous entry's
// sum and those three.
const magic = "runnel backup\n"

type kind byte

const (
	manifestKind kind = 'M'
	commandKind  kind = 'C'
	chunkKind    kind = 'D' // Part of NATS's own snapshot of a stream.
	endKind      kind = 'E'

	maxEntry = 4 << 20
)

var (
	errCutOff  = errors.New("the backup is cut off")
	errDamaged = errors.New("the backup is damaged")
)

// A Manifest says what a backup holds.
type Manifest struct {
	Format    int       `json:"format"` // Of the store and of the file alike.
	Namespace string    `json:"namespace"`
	Taken     time.Time `json:"taken"`
	NATS      string    `json:"nats"` // The version of the server that made the snapshots.
	// Work is the queue, which is copied command by command.
	Work    Stream   `json:"work"`
	Streams []Stream `json:"streams"`
}

// A Stream is how one was set up, and how much it held.
type Stream struct {
	Config jetstream.StreamConfig `json:"config"`
	State  jetstream.StreamState  `json:"state"`
}

// Size returns the messages in the streams, and the bytes that they take in a store.
func (m *Manifest) Size() (messages, size uint64) {
	for _, s := range m.Streams {
		messages, size = messages+s.State.Msgs, size+s.State.Bytes
	}
	return messages, size
}

// A chain is the newest sum. It covers the one before, so no entry can be lost or moved.
type chain [sha256.Size]byte

func (c *chain) add(head, data []byte) []byte {
	h := sha256.New()
	h.Write(c[:])
	h.Write(head)
	h.Write(data)
	return h.Sum(c[:0])
}

type writer struct {
	w   *bufio.Writer
	sum chain
}

func newWriter(w io.Writer) *writer {
	buffered := bufio.NewWriter(w)
	_, _ = buffered.WriteString(magic) // A failure comes again from the next write.
	return &writer{w: buffered}
}

func (w *writer) put(k kind, data []byte) error {
	if len(data) > maxEntry {
		return fmt.Errorf("an entry of %d bytes is over the limit of %d", len(data), maxEntry)
	}
	head := binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(len(data))) //nolint:gosec // Checked above.
	for _, part := range [][]byte{head, data, w.sum.add(head, data)} {
		if _, err := w.w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putJSON(k kind, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.put(k, data)
}

func (w *writer) end() error {
	if err := w.put(endKind, nil); err != nil {
		return err
	}
	return w.w.Flush()
}

// A File is a backup that is being read. It gives out nothing whose sum is wrong.
type File struct {
	Manifest

	r      *bufio.Reader
	sum    chain
	offset int
	buffer []byte
}

// Open reads the manifest. It refuses a newer format.
func Open(r io.Reader) (*File, error) {
	f := &File{r: bufio.NewReader(r), offset: len(magic)}
	switch start, err := f.r.Peek(len(magic)); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case string(start) != magic:
		return nil, errors.New("this is not a Runnel backup")
	}
	_, _ = f.r.Discard(len(magic)) // It is buffered.
	data, err := f.next(manifestKind)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &f.Manifest) // It reads the format even if the rest has changed.
	if f.Format > store.Format {
		return nil, store.TooNew("backup", f.Format)
	}
	if err = errors.Join(err, f.checkNames()); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return f, nil
}

// checkNames keeps a restore inside the namespace that it found empty.
func (m *Manifest) checkNames() error {
	if m.Work.Config.Name != workName(m.Namespace) {
		return fmt.Errorf("stream %.64q is not the queue", m.Work.Config.Name)
	}
	for _, s := range m.Streams {
		if !belongs(s.Config.Name, m.Namespace) {
			return fmt.Errorf("stream %.64q is outside its namespace", s.Config.Name)
		}
	}
	return log.CheckNamespace(m.Namespace)
}

// at reports whether the next entry claims to be of that kind.
func (f *File) at(k kind) bool {
	head, err := f.r.Peek(1)
	return err == nil && kind(head[0]) == k
}

// next returns an entry's bytes, which are valid until the next call.
func (f *File) next(k kind) ([]byte, error) {
	var head [5]byte
	if err := f.fill(head[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(head[1:]))
	if kind(head[0]) != k || size > maxEntry {
		return nil, fmt.Errorf("%w at byte %d", errDamaged, f.offset)
	}
	if cap(f.buffer) < size+sha256.Size {
		f.buffer = make([]byte, size+sha256.Size)
	}
	rest := f.buffer[:size+sha256.Size]
	if err := f.fill(rest); err != nil {
		return nil, err
	}
	if !bytes.Equal(f.sum.add(head[:], rest[:size]), rest[size:]) {
		return nil, fmt.Errorf("%w: the checksum of the entry at byte %d is wrong", errDamaged, f.offset)
	}
	f.offset += len(head) + len(rest)
	return rest[:size], nil
}

func (f *File) fill(p []byte) error {
	_, err := io.ReadFull(f.r, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: its last whole entry ends at byte %d", errCutOff, f.offset)
	}
	return err
}

func (f *File) chunk() ([]byte, error) { return f.next(chunkKind) }

func (f *File) end() error {
	if _, err := f.next(endKind); err != nil {
		return err
	}
	if _, err := f.r.ReadByte(); err == nil {
		return fmt.Errorf("%w: something follows its end", errDamaged)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// Check reads the rest of the file, and restores nothing.
func (f *File) Check(progress Progress) error {
	if err := f.commands(func(command) error { return nil }); err != nil {
		return err
	}
	m := newMeter(&f.Manifest, progress)
	for _, s := range f.Streams {
		if err := m.relay(s, f.chunk, func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return f.end()
}
