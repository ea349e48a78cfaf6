package partial

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// readString reads one run of plain bytes, or one other byte, of a key or a
// string. It returns how many bytes that was.
func (p *Parser) readString(piece string) (n int, err error) {
	n = 1
	switch c := piece[0]; {
	case len(p.esc) > 0 || c == '\\':
		err = p.growEscape(c)
	case c == '"':
		p.dropHigh()
		return n, p.endString()
	case c < ' ':
		return n, fmt.Errorf("unescaped %q in a string", c)
	default:
		for n < len(piece) && piece[n] >= ' ' && piece[n] != '"' && piece[n] != '\\' {
			n++
		}
		p.dropHigh()
		p.text = append(p.text, piece[:n]...)
	}
	if p.str != nil {
		p.str.text = p.text[p.start:]
	}
	return n, err
}

func (p *Parser) endString() error {
	token := p.text[p.start:]
	if p.str != nil {
		p.str.text, p.str.Open, p.state = token, false, wantComma
		return nil
	}
	if len(token) > maxToken {
		return fmt.Errorf("%w: a key of more than %d bytes", ErrLimit, maxToken)
	}
	p.key, p.text, p.state = strings.ToValidUTF8(string(token), "\uFFFD"), p.text[:p.start], wantColon
	if p.stack[len(p.stack)-1].Get(p.key) != nil {
		return fmt.Errorf("the key %q appears twice in one object", p.key)
	}
	return nil
}

func (p *Parser) growEscape(c byte) error {
	p.esc = append(p.esc, c)
	switch {
	case len(p.esc) == 1, p.esc[1] == 'u' && len(p.esc) < len(`\u0000`):
		return nil
	case p.esc[1] == 'u':
		r, err := strconv.ParseUint(string(p.esc[2:]), 16, 16)
		if err != nil {
			return fmt.Errorf("invalid escape %q", p.esc)
		}
		p.addRune(rune(r))
	default:
		i := strings.IndexByte(`"\/bfnrt`, c)
		if i < 0 {
			return fmt.Errorf("invalid escape %q", p.esc)
		}
		p.addRune(rune("\"\\/\b\f\n\r\t"[i]))
	}
	p.esc = p.esc[:0]
	return nil
}

// addRune joins surrogate pairs. A half on its own becomes U+FFFD.
func (p *Parser) addRune(r rune) {
	if pair := utf16.DecodeRune(p.high, r); pair != utf8.RuneError {
		p.high, r = 0, pair
	}
	p.dropHigh()
	if 0xD800 <= r && r < 0xDC00 {
		p.high = r
		return
	}
	p.text = utf8.AppendRune(p.text, r)
}

func (p *Parser) dropHigh() {
	if p.high != 0 {
		p.high, p.text = 0, utf8.AppendRune(p.text, utf8.RuneError)
	}
}
