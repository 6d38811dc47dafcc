package learn

import (
	"fmt"
	"strconv"
	"strings"

	"sbx/internal/host/paths"
)

// Lines are entries for a project's policy.
type Lines struct {
	Allow, Read, Write, Use []string
	HostPorts               []uint16
}

// Empty reports whether there is nothing to add.
func (l Lines) Empty() bool { return len(l.each()) == 0 }

// entry is one item of Lines.
type entry struct {
	name  string
	lines Lines
}

func (l Lines) each() (entries []entry) {
	for _, name := range l.Use {
		entries = append(entries, entry{name, Lines{Use: []string{name}}})
	}
	for _, path := range l.Read {
		entries = append(entries, entry{path, Lines{Read: []string{path}}})
	}
	for _, path := range l.Write {
		entries = append(entries, entry{path, Lines{Write: []string{path}}})
	}
	for _, host := range l.Allow {
		entries = append(entries, entry{host, Lines{Allow: []string{host}}})
	}
	for _, port := range l.HostPorts {
		entries = append(entries, entry{"localhost:" + strconv.Itoa(int(port)), Lines{HostPorts: []uint16{port}}})
	}
	return entries
}

func (l *Lines) add(more Lines) {
	l.Use = append(l.Use, more.Use...)
	l.Read = append(l.Read, more.Read...)
	l.Write = append(l.Write, more.Write...)
	l.Allow = append(l.Allow, more.Allow...)
	l.HostPorts = append(l.HostPorts, more.HostPorts...)
}

// Text formats the lines as they would appear in a project block.
func (l Lines) Text(home string) string {
	short := func(all []string) (out []string) {
		for _, path := range all {
			out = append(out, paths.Shorten(home, path))
		}
		return out
	}
	return list("  ", "use", "%q", l.Use) +
		block("filesystem", list("    ", "read", "%q", short(l.Read))+list("    ", "write", "%q", short(l.Write))) +
		block("network", list("    ", "allow", "%q", l.Allow)+list("    ", "host_ports", "%d", l.HostPorts))
}

func block(name, body string) string {
	if body == "" {
		return ""
	}
	return "  " + name + " {\n" + body + "  }\n"
}

// list formats an attribute on one line, or with one item per line if that would be too long.
func list[T any](indent, name, format string, values []T) string {
	if len(values) == 0 {
		return ""
	}
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = fmt.Sprintf(format, value)
	}
	if line := indent + name + " = [" + strings.Join(items, ", ") + "]\n"; len(line) <= 80 {
		return line
	}
	return indent + name + " = [\n  " + indent + strings.Join(items, ",\n  "+indent) + ",\n" + indent + "]\n"
}
