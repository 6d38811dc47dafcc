package git

import (
	"fmt"
	"strings"
)

const (
	byteOrderMark = "\ufeff"
	letters       = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits        = "0123456789"
	nameBytes     = letters + digits + "-"
	// whitespace is what git skips within a line. A carriage return counts unless it is part of CRLF.
	whitespace = " \t\r"
)

// SyntaxError reports a configuration that cannot be parsed. It never quotes the text, which may hold a credential.
type SyntaxError struct{ Line int }

func (e *SyntaxError) Error() string { return fmt.Sprintf("syntax error in line %d", e.Line) }

// ParseConfig parses the text of a configuration file exactly as git does. The error is a *SyntaxError.
//
// There is one deliberate difference: a NUL byte in a subsection's name is an error. git cuts the whole key off at
// that byte, so that `[core "fsmonitor<NUL>"] x = y` sets core.fsmonitor. git never writes such a file.
func ParseConfig(text string) (*Config, error) {
	config := &Config{Text: text}
	p := parser{text: text, at: len(text) - len(strings.TrimPrefix(text, byteOrderMark))}
	var section Key
	for p.at < len(text) {
		start := p.at
		p.span(whitespace)
		ok := true
		switch c := p.next(); {
		case c == '\n':
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			section, ok = p.header()
		case strings.IndexByte(letters, c) >= 0:
			p.at-- // the letter is part of the name
			setting := Setting{Key: section, start: start}
			ok = p.setting(&setting)
			config.Settings = append(config.Settings, setting)
		default:
			ok = false
		}
		if !ok {
			return nil, &SyntaxError{Line: 1 + strings.Count(text[:p.at-1], "\n")}
		}
	}
	return config, nil
}

type parser struct {
	text string
	at   int
}

// next consumes one byte. It returns '\n' for CRLF and at the end of the text.
func (p *parser) next() byte {
	if strings.HasPrefix(p.text[p.at:], "\r\n") {
		p.at++
	}
	if p.at == len(p.text) {
		return '\n'
	}
	p.at++
	return p.text[p.at-1]
}

// span consumes and returns a run of bytes from set.
func (p *parser) span(set string) string {
	start := p.at
	for p.at < len(p.text) && strings.IndexByte(set, p.text[p.at]) >= 0 {
		p.at++
	}
	return p.text[start:p.at]
}

func (p *parser) skipLine() {
	for c := p.next(); c != '\n'; {
		c = p.next()
	}
}

// header parses the rest of [section], [section "subsection"] or the old style [section.subsection].
func (p *parser) header() (key Key, ok bool) {
	name := strings.ToLower(p.span(nameBytes + "."))
	if p.span(whitespace) != "" {
		quoted, ok := p.subsection()
		if !ok {
			return Key{}, false
		}
		name += "." + quoted
	}
	section, subsection, dotted := strings.Cut(name, ".")
	key = Key{Section: section, Subsection: subsection, EmptySubsection: dotted && subsection == ""}
	return key, name != "" && p.next() == ']'
}

// subsection parses a quoted name, in which a backslash escapes any byte.
func (p *parser) subsection() (string, bool) {
	if p.next() != '"' {
		return "", false
	}
	var name []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' || c == 0 {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), true
}

// setting parses "name" or "name = value", up to and including the end of the line.
func (p *parser) setting(s *Setting) (ok bool) {
	s.Name = strings.ToLower(p.span(nameBytes))
	p.span(" \t")
	switch p.next() {
	case '\n':
		s.Value, s.legacyValue = "true", "true"
		ok = true
	case '=':
		s.Value, s.legacyValue, ok = p.value()
	}
	s.end = p.at
	return ok
}

// escapeSequences maps the byte after a backslash to its meaning. A backslash at the end of a line continues the value.
var escapeSequences = map[byte]string{'n': "\n", 't': "\t", 'b': "\b", '"': `"`, '\\': `\`, '\n': ""}

// value parses what follows "=". See Setting.legacyValue for the second result.
func (p *parser) value() (value, legacyValue string, ok bool) {
	var current, legacy []byte
	var pending []byte // unquoted whitespace, which is dropped if nothing follows it
	quoted := false
	for c := p.next(); c != '\n'; c = p.next() {
		if !quoted && (c == '#' || c == ';') {
			p.skipLine()
			break
		}
		if !quoted && strings.IndexByte(whitespace, c) >= 0 {
			if len(current) > 0 {
				pending = append(pending, c)
			}
			continue
		}
		piece := string([]byte{c})
		switch c {
		case '"':
			quoted = !quoted
			piece = ""
		case '\\':
			piece, ok = escapeSequences[p.next()]
			if !ok {
				return "", "", false
			}
		}
		current = append(append(current, pending...), piece...)
		legacy = append(legacy, strings.Repeat(" ", len(pending))+piece...)
		pending = pending[:0]
	}
	return cString(current), cString(legacy), !quoted
}

// cString cuts a value off at the first NUL byte, as git does.
func cString(data []byte) string {
	value, _, _ := strings.Cut(string(data), "\x00")
	return value
}
