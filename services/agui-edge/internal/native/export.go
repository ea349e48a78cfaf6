package native

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/runnel-dev/runnel/internal/ledger"
	"github.com/runnel-dev/runnel/pkg/refusal"
)

// exportPatience is how long an export waits for a client to take a row.
const exportPatience = time.Minute

var (
	formatParam = param{"query", "format", "string", "With csv or jsonl, all the rows come as one file."}
	exportTypes = map[string]string{"csv": "text/csv", "jsonl": "application/jsonl"}
)

// A column is one of a CSV file.
type column[T any] struct {
	name string
	of   func(T) any
}

// export streams every row of the query. If the log fails part way it breaks the
// connection, so that a part cannot pass for the whole.
func (s sheet[T]) export(a server, w http.ResponseWriter, r *http.Request, q ledger.Query, format string) error {
	if exportTypes[format] == "" {
		return refusal.New(refusal.Invalid, `format must be "json", "jsonl" or "csv", not %.32q`, format)
	}
	body := &download{w: w, name: string(q.View), format: format}
	out := bufio.NewWriterSize(body, 32<<10)
	write := jsonLines[T](out)
	if format == "csv" {
		write = csvLines(out, s.columns)
	}
	for row, err := range q.All(r.Context(), a.Runs.Log()) {
		if err == nil {
			err = write(s.word(row))
		}
		if err != nil && !body.begun {
			return err
		}
		if err != nil {
			a.Logger.WarnContext(r.Context(), "an export broke off", "error", err)
			panic(http.ErrAbortHandler)
		}
	}
	body.begin()
	_ = out.Flush() // It fails only if the client has gone.
	return nil
}

// A download sends its headers with its first bytes.
type download struct {
	w            http.ResponseWriter
	name, format string
	begun        bool
}

func (d *download) begin() {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", exportTypes[d.format]+"; charset=utf-8")
		d.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s.%s"`, d.name, d.format))
		d.w.Header().Set("Cache-Control", "no-store")
	}
}

func (d *download) Write(p []byte) (int, error) {
	d.begin()
	_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(exportPatience)) // Not every writer has deadlines.
	return d.w.Write(p)
}

func jsonLines[T any](w io.Writer) func(T) error {
	return func(row T) error {
		line, err := json.Marshal(row, json.Deterministic(true))
		if err == nil {
			_, err = w.Write(append(line, '\n'))
		}
		return err
	}
}

// csvLines writes the heading at once. The CSV writer shares w's buffer, so to flush w is enough.
func csvLines[T any](w *bufio.Writer, columns []column[T]) func(T) error {
	out, cells := csv.NewWriter(w), make([]string, len(columns))
	for i, c := range columns {
		cells[i] = c.name
	}
	_ = out.Write(cells) // It fits in the buffer.
	return func(row T) error {
		for i, c := range columns {
			cells[i] = cell(c.of(row))
		}
		return out.Write(cells)
	}
}

func cell(value any) string {
	switch v := value.(type) {
	case string:
		return defuse(v)
	case time.Time:
		if v.IsZero() {
			return ""
		}
		return v.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// defuse puts an apostrophe wherever a spreadsheet could take a formula to begin:
// at the start of the text, and after what some locales split a line at.
func defuse(text string) string {
	var out strings.Builder
	atStart := true
	for _, r := range text {
		if atStart && strings.ContainsRune("=+-@＝＋－＠", r) {
			out.WriteByte('\'')
		}
		out.WriteRune(r)
		atStart = strings.ContainsRune(";\t\r\n", r) || atStart && (r == '"' || unicode.IsSpace(r))
	}
	return out.String()
}
