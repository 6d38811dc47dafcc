// Package git reads git's own files without running git, which would obey them.
// Everything that it reads may have been written by a sandbox.
package git

import (
	"errors"
	"slices"
	"strings"
)

// MaxConfigSize bounds a configuration file.
const MaxConfigSize = 1 << 20

var errSyntax = errors.New("not a git configuration")

// Key names a setting. Section and Name are in lower case.
type Key struct{ Section, Subsection, Name string }

// Setting is one line of a configuration. A bare name has the value "true".
type Setting struct {
	Key
	Value      string
	start, end int // in the text
}

// Config is a configuration file. Includes are not followed.
type Config struct {
	Text     string
	Settings []Setting
}

// Values returns every value of a key, in order.
func (c *Config) Values(key Key) []string {
	var values []string
	for _, setting := range c.Settings {
		if setting.Key == key {
			values = append(values, setting.Value)
		}
	}
	return values
}

// Get returns the value of a key that counts, or "".
func (c *Config) Get(section, subsection, name string) string {
	for _, setting := range slices.Backward(c.Settings) {
		if setting.Key == (Key{section, subsection, name}) {
			return setting.Value
		}
	}
	return ""
}

// ParseConfig refuses what git refuses, and a few odd things that git takes.
func ParseConfig(text string) (*Config, error) {
	if strings.Contains(text, "\x00") {
		return nil, errSyntax
	}
	config := &Config{Text: text}
	p := parser{text: text, at: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	var key Key
	for p.at < len(text) && !p.failed {
		start := p.at
		p.span(blank)
		switch c := p.next(); {
		case c == '\n':
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			key = p.header()
		case strings.IndexByte(letters, c) >= 0 && key.Section != "":
			p.at--
			key.Name = strings.ToLower(p.span(letters + digits + "-"))
			value := p.value()
			config.Settings = append(config.Settings, Setting{key, value, start, p.at})
		default:
			p.failed = true
		}
	}
	if p.failed {
		return nil, errSyntax
	}
	return config, nil
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
	blank   = " \t"
)

type parser struct {
	text   string
	at     int
	failed bool
}

// next reads CRLF, and the end of the text, as a line end.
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

func (p *parser) expect(c byte) { p.failed = p.failed || p.next() != c }

func (p *parser) header() (key Key) {
	name := strings.ToLower(p.span(letters + digits + "-."))
	key.Section, key.Subsection, _ = strings.Cut(name, ".")
	if p.span(blank) != "" {
		p.failed = key.Section != name
		p.expect('"')
		var sub []byte
		for c := p.next(); c != '"' && !p.failed; c = p.next() {
			if c == '\\' {
				c = p.next()
			}
			p.failed = c == '\n'
			sub = append(sub, c)
		}
		key.Subsection = string(sub)
	}
	p.failed = p.failed || key.Section == ""
	p.expect(']')
	return key
}

func (p *parser) value() string {
	p.span(blank)
	if c := p.next(); c != '=' {
		p.failed = c != '\n'
		return "true"
	}
	p.span(blank)
	var value []byte
	kept, quoted := 0, false
	for {
		switch c := p.next(); {
		case c == '\n':
			p.failed = p.failed || quoted
			return string(value[:kept])
		case c == '"':
			quoted, kept = !quoted, len(value)
		case c == '\\':
			// A line that goes on at the end of the text would swallow what is appended.
			i := strings.IndexByte("ntb\"\\\n", p.next())
			p.failed = p.failed || i < 0 || i == 5 && p.at == len(p.text)
			if i >= 0 && i < 5 {
				value = append(value, "\n\t\b\"\\"[i])
			}
			kept = len(value)
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:kept])
		default:
			if value = append(value, c); quoted || strings.IndexByte(blank, c) < 0 {
				kept = len(value)
			}
		}
	}
}
