// Package gitconfig reads and writes the syntax of git's configuration files.
//
// It stands in for `git config` where a process would delay a start, or obey a
// file that a sandbox wrote. It opens no file and follows no include.
package gitconfig

import (
	"errors"
	"strings"
)

// Entry is one variable. Section and Name are in lower case.
type Entry struct {
	Section, Subsection, Name string
	// Value is "true" for a variable that has none.
	Value string
}

// Key is the variable's name as `git config` takes it.
func (e Entry) Key() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Name
	}
	return e.Section + "." + e.Subsection + "." + e.Name
}

// ErrSyntax says that git would refuse the file.
var ErrSyntax = errors.New("not a git configuration")

const (
	blank     = " \t\r"
	nameBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
)

type parser struct{ rest string }

// Parse returns a file's variables in order. With an error, it returns those before it.
func Parse(data []byte) ([]Entry, error) {
	p := parser{strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n") + "\n"}
	var entries []Entry
	var e Entry
	for ok := !strings.Contains(p.rest, "\x00"); ok; {
		switch p.take(blank + "\n"); {
		case p.rest == "":
			return entries, nil
		case p.skip("#") || p.skip(";"):
			p.skipLine()
		case p.skip("["):
			e.Section, e.Subsection, ok = p.header()
		default:
			if e.Name, e.Value, ok = p.variable(); ok && e.Section != "" {
				entries = append(entries, e)
			}
		}
	}
	return entries, ErrSyntax
}

func (p *parser) take(set string) string {
	rest := strings.TrimLeft(p.rest, set)
	taken := p.rest[:len(p.rest)-len(rest)]
	p.rest = rest
	return taken
}

func (p *parser) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

// next takes one byte. The text ends in as many line ends as are asked for.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) header() (section, subsection string, ok bool) {
	section, subsection, _ = strings.Cut(strings.ToLower(p.take(nameBytes+".")), ".")
	if p.take(blank) == "" {
		return section, subsection, section != "" && p.skip("]")
	}
	if subsection != "" || !p.skip(`"`) {
		return "", "", false
	}
	var quoted []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", "", false
		}
		quoted = append(quoted, c)
	}
	return section, string(quoted), section != "" && p.skip("]")
}

func (p *parser) variable() (name, value string, ok bool) {
	name = strings.ToLower(p.take(nameBytes))
	p.take(" \t")
	switch {
	case name == "" || name[0] < 'a':
		return "", "", false
	case p.skip("\n"):
		return name, "true", true
	case !p.skip("="):
		return "", "", false
	}
	value, ok = p.value()
	return name, value, ok
}

func (p *parser) value() (string, bool) {
	var value, space []byte
	for quoted := false; ; {
		switch c := p.next(); {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && strings.IndexByte(blank, c) >= 0:
			if len(value) > 0 {
				space = append(space, c)
			}
		default:
			value, space = append(value, space...), space[:0]
			if c == '"' {
				quoted = !quoted
			} else if c != '\\' {
				value = append(value, c)
			} else if at := strings.IndexByte("ntb\\\"\n", p.next()); at < 0 {
				return "", false
			} else {
				value = append(value, []string{"\n", "\t", "\b", `\`, `"`, ""}[at]...)
			}
		}
	}
}

// Format writes entries as a file. Whatever a value holds, it stays one value.
func Format(entries []Entry) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var out []byte
	var last Entry
	for _, e := range entries {
		if e.Section != last.Section || e.Subsection != last.Subsection {
			out = append(out, "["+e.Section...)
			if e.Subsection != "" {
				out = append(out, ` "`+quote(e.Subsection)+`"`...)
			}
			out = append(out, "]\n"...)
		}
		out = append(out, "\t"+e.Name+` = "`+quote(e.Value)+"\"\n"...)
		last = e
	}
	return out
}
