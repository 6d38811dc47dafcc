package policies

import (
	"fmt"
	"maps"
	"slices"

	"sbx/internal/model/plan"
)

// decoder checks nodes against the language, and goes on after an error.
type decoder struct {
	*report
	layer Layer
}

// fields says what a block may hold.
type fields map[string]func(node)

func (d decoder) source(n node) Source {
	return Source{plan.Origin{File: d.file, Line: n.line}, d.layer}
}

func (d decoder) each(nodes []node, known fields) {
	for _, n := range nodes {
		if decode := known[n.name]; decode != nil {
			decode(n)
		} else {
			d.add(n.line, "%.60q is unknown here%s", n.name, unknownName(n.name, slices.Sorted(maps.Keys(known))))
		}
	}
}

func unknownName(name string, known []string) string {
	switch name {
	case "read", "write", "copy", "hide", "reveal", "protect", "unprotect":
		if slices.Contains(known, "filesystem") {
			return "; it belongs in a filesystem block"
		}
	case "mode", "allow", "deny", "quiet", "publish", "host_ports", "host_sockets", "http":
		if slices.Contains(known, "network") {
			return "; it belongs in a network block"
		}
	case "ceiling", "defaults", "gateway":
		return "; it belongs at the top of an administrator's file"
	}
	return suggest(name, known)
}

// is reports whether the node has the wanted kind, and says so if it has not.
func (d decoder) is(n node, name string, want kind) bool {
	switch {
	case n.kind == want || n.kind == kindWrong:
	case want == kindBlock:
		d.add(n.line, "%s is a block: write %s { ... } with no =", name, name)
	case n.kind == kindBlock:
		d.add(n.line, "%s is no block: write %s = and then %s", name, name, want)
	case want == kindList && n.kind == kindString:
		d.add(n.line, "%s needs a list: write [%.100q]", name, n.text)
	default:
		d.add(n.line, "%s needs %s, not %s", name, want, n.kind)
	}
	return n.kind == want
}

// block decodes a block that has no name.
func (d decoder) block(n node, known fields) {
	if !d.is(n, n.name, kindBlock) {
		return
	}
	if len(n.labels) > 0 {
		d.add(n.line, "%s takes no name here: write %s { ... }", n.name, n.name)
	}
	d.each(n.items, known)
}

// named decodes a block that has a name, and returns the name.
func (d decoder) named(n node, check func(string) (string, error), known fields) string {
	if !d.is(n, n.name, kindBlock) {
		return ""
	}
	d.each(n.items, known)
	if len(n.labels) != 1 {
		d.add(n.line, `%s needs one name: write %s "NAME" { ... }`, n.name, n.name)
		return ""
	}
	name, err := check(n.labels[0])
	if err != nil {
		d.add(n.line, "%v", err)
	}
	return name
}

// literal is a type of value: how it is written, and how its text is checked.
type literal[T any] struct {
	kind  kind
	parse func(string) (T, error)
}

func (l literal[T]) decode(d decoder, name string, n node) (Value[T], bool) {
	if !d.is(n, name, l.kind) {
		return Value[T]{}, false
	}
	value, err := l.parse(n.text)
	if err != nil {
		d.add(n.line, "%v", err)
		return Value[T]{}, false
	}
	return Value[T]{value, d.source(n)}, true
}

// one decodes an attribute with a single value.
func (l literal[T]) one(d decoder, into *Value[T]) func(node) {
	return func(n node) {
		if into.IsSet() {
			d.add(n.line, "%s is set on line %d already", n.name, into.Origin.Line)
		}
		*into, _ = l.decode(d, n.name, n)
	}
}

// list decodes an attribute with a list of values.
func (l literal[T]) list(d decoder, into *[]Value[T]) func(node) {
	return func(n node) {
		if !d.is(n, n.name, kindList) {
			return
		}
		*into = slices.Grow(*into, len(n.items))
		name := "an entry of " + n.name
		for _, item := range n.items {
			if value, ok := l.decode(d, name, item); ok {
				*into = append(*into, value)
			}
		}
	}
}

// oneOf is a string from a closed list.
func oneOf[T ~string](what string, choices ...T) literal[T] {
	return literal[T]{kindString, func(s string) (T, error) {
		if !slices.Contains(choices, T(s)) {
			return "", fmt.Errorf("%.60q is not %s%s", s, what, suggest(s, asStrings(choices)))
		}
		return T(s), nil
	}}
}

func asStrings[T any](list []T) []string {
	all := make([]string, len(list))
	for i, item := range list {
		all[i] = fmt.Sprint(item)
	}
	return all
}
