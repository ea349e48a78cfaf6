// Package partial parses JSON that arrives in pieces, reading each byte once.
// After any piece the value so far can be inspected: a cut string is there up
// to its last whole character, and a cut key, number or literal is left out.
package partial

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// Limits on one JSON text.
const (
	maxBytes   = 512 << 10
	MaxNesting = 64
	// maxToken bounds a key or a number, in bytes.
	maxToken = 256
)

// ErrLimit is wrapped by the errors for text that is past a limit.
var ErrLimit = errors.New("too large")

// A state names what the parser expects next.
type state uint8

const (
	wantValue state = iota
	wantFirst       // a container's first item, or its end
	wantKey
	wantColon
	wantComma // or the container's end
	inString
	inLiteral
)

// A Parser reads one JSON value. The zero Parser is ready to use. An object
// that repeats a key is an error, since a value once seen must not change.
type Parser struct {
	root   *Value
	stack  []*Value // the open containers
	state  state
	offset int // of the next byte
	err    error

	key   string  // of the member whose value comes next
	str   *Value  // the open string; nil while the string is a key
	text  []byte  // every token's bytes, which values point into
	start int     // of the current token in text
	esc   []byte  // an unfinished escape
	high  rune    // a surrogate that waits for its other half
	slab  []Value // values are allocated in batches
}

// Parse reads a whole JSON text.
func Parse(text string) (*Value, error) {
	var p Parser
	if err := p.Write(text); err != nil {
		return nil, err
	}
	if p.state == inLiteral {
		if err := p.endLiteral(); err != nil {
			return nil, err
		}
	}
	if p.root == nil || p.root.Open {
		return nil, fmt.Errorf("the JSON is cut off after %d bytes", p.offset)
	}
	return p.root, nil
}

// Root returns the value so far, or nil if none has begun.
func (p *Parser) Root() *Value { return p.root }

// Write reads the next piece, which may end anywhere. After an error the value
// stays as it was before the offending byte, and every Write repeats the error.
func (p *Parser) Write(piece string) error {
	if p.err == nil && p.offset+len(piece) > maxBytes {
		p.err = fmt.Errorf("%w: more than %d bytes", ErrLimit, maxBytes)
	}
	for p.err == nil && piece != "" {
		n, err := 1, error(nil)
		if p.state == inString {
			n, err = p.readString(piece)
		} else {
			err = p.readByte(piece[0])
		}
		if err != nil {
			p.err = fmt.Errorf("at byte %d: %w", p.offset, err)
		}
		p.offset += n
		piece = piece[n:]
	}
	return p.err
}

func (p *Parser) readByte(c byte) error {
	space := c == ' ' || c == '\n' || c == '\t' || c == '\r'
	if p.state == inLiteral {
		if !space && c != ',' && c != ']' && c != '}' {
			return p.growLiteral(c)
		}
		if err := p.endLiteral(); err != nil {
			return err
		}
	}
	if space {
		return nil
	}
	if len(p.stack) == 0 {
		if p.root != nil {
			return fmt.Errorf("unexpected %q after the end of the value", c)
		}
		return p.beginValue(c)
	}

	top := p.stack[len(p.stack)-1]
	end := top.Kind.Brackets()[1]
	switch {
	case c == end && (p.state == wantFirst || p.state == wantComma):
		top.Open = false
		p.stack = p.stack[:len(p.stack)-1]
		p.state = wantComma
	case p.state == wantComma:
		if c != ',' {
			return fmt.Errorf("unexpected %q, want ',' or %q", c, end)
		}
		p.state = wantValue
		if top.Kind == Object {
			p.state = wantKey
		}
	case p.state == wantColon:
		if c != ':' {
			return fmt.Errorf("unexpected %q, want ':'", c)
		}
		p.state = wantValue
	case p.state == wantValue || top.Kind == Array:
		return p.beginValue(c)
	case c == '"':
		p.str, p.start, p.state = nil, len(p.text), inString
	default:
		return fmt.Errorf("unexpected %q, want a key in double quotes", c)
	}
	return nil
}

func (p *Parser) beginValue(c byte) error {
	p.start = len(p.text)
	switch {
	case c == '"':
		p.str, p.state = p.attach(String), inString
	case c == '{' || c == '[':
		if len(p.stack) == MaxNesting {
			return fmt.Errorf("%w: nested more than %d deep", ErrLimit, MaxNesting)
		}
		kind := Array
		if c == '{' {
			kind = Object
		}
		p.stack, p.state = append(p.stack, p.attach(kind)), wantFirst
	case c == '-' || '0' <= c && c <= '9' || c == 't' || c == 'f' || c == 'n':
		p.text, p.state = append(p.text, c), inLiteral
	default:
		return fmt.Errorf("unexpected %q, want a value", c)
	}
	return nil
}

// growLiteral ends true, false and null at their last letter. Only the byte
// after a number can end it.
func (p *Parser) growLiteral(c byte) error {
	p.text = append(p.text, c)
	switch token := p.text[p.start:]; string(token) {
	case "true", "false":
		p.attach(Bool).text, p.state = token, wantComma
	case "null":
		p.attach(Null).text, p.state = token, wantComma
	default:
		if len(token) > maxToken {
			return fmt.Errorf("%w: a number of more than %d bytes", ErrLimit, maxToken)
		}
	}
	return nil
}

func (p *Parser) endLiteral() error {
	token := p.text[p.start:]
	if _, err := strconv.ParseFloat(string(token), 64); err != nil || !json.Valid(token) {
		return fmt.Errorf("%q is not true, false, null or a 64-bit number", token)
	}
	p.attach(Number).text, p.state = token, wantComma
	return nil
}

// attach adds a value to the innermost open container.
func (p *Parser) attach(kind Kind) *Value {
	if len(p.slab) == 0 {
		p.slab = make([]Value, 32)
	}
	v := &p.slab[0]
	p.slab = p.slab[1:]
	v.Kind, v.Open, v.Key = kind, kind >= String, p.key
	p.key = ""
	if len(p.stack) == 0 {
		p.root = v
	} else {
		p.stack[len(p.stack)-1].add(v)
	}
	return v
}
