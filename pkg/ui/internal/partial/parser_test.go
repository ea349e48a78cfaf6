package partial

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestErrorsNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		``:              "cut off after 0 bytes",
		`{"a":["b`:      "cut off after 8 bytes",
		`{"a":1,}`:      "at byte 7: unexpected '}', want a key",
		`[1,]`:          "want a value",
		`[1}`:           "want ',' or ']'",
		`{"a" 1}`:       "want ':'",
		`{} x`:          "after the end",
		`[01]`:          `"01" is not`,
		`[1e999]`:       `"1e999" is not`,
		`[tru]`:         `"tru" is not`,
		`"\x"`:          "invalid escape",
		`"\u12g4"`:      "invalid escape",
		"\"a\nb\"":      `unescaped '\n'`,
		`{"a":1,"a":2}`: `"a" appears twice`,
		`{"` + strings.Join(strings.Split("abcdefghijklmnopqrr", ""), `":0,"`) + `":0}`: `"r" appears twice`,
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// FuzzParse holds the parser to encoding/json, and to itself byte by byte.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e3,true,false,null,{}],"":"é\u00e9\/\b"}`, ` 12`, `[1 2]`, `[truefalse]`,
		`"\ud83d\ude00 \ud83d \ude00 \ud83d\ud83d\ude00 \ud83d\n \ud83d"`, "\"\xe2\x82 \xff\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var want any
		wantErr := json.Unmarshal([]byte(text), &want)
		v, err := Parse(text)
		if errors.Is(err, ErrLimit) || err != nil && strings.Contains(err.Error(), "appears twice") {
			return
		}
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, and encoding/json %v", err, wantErr)
		}
		if err != nil {
			return
		}
		if utf8.ValidString(text) && !reflect.DeepEqual(v.Any(), want) {
			t.Fatalf("got %#v, want %#v", v.Any(), want)
		}
		var p Parser
		for _, c := range []byte(text + " ") {
			if err := p.Write(string([]byte{c})); err != nil && len(text) < maxBytes {
				t.Fatal(err)
			}
		}
		if got, whole := p.Root().Append(nil), v.Append(nil); !bytes.Equal(got, whole) || !json.Valid(got) {
			t.Fatalf("byte by byte %s, at once %s", got, whole)
		}
	})
}
