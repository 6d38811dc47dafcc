package policies

import (
	"fmt"
	"maps"
	"slices"

	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
)

// decoder checks nodes against the language. It continues after an error, so that all errors are reported at once.
type decoder struct {
	*report
	layer Layer
}

// fields maps each attribute or block that a block may contain to its decoding function.
type fields map[string]func(node)

func (d decoder) source(n node) Source {
	return Source{Origin: plan.Origin{File: d.file, Line: n.line}, Layer: d.layer}
}

func (d decoder) each(nodes []node, known fields) {
	for _, n := range nodes {
		if decode := known[n.name]; decode != nil {
			decode(n)
		} else {
			d.add(n.line, "%.60q is unknown here%s", n.name, unknownNameHint(n.name, slices.Sorted(maps.Keys(known))))
		}
	}
}

func unknownNameHint(name string, known []string) string {
	switch name {
	case "read", "write", "copy", "hide", "reveal", "protect", "unprotect":
		if slices.Contains(known, "filesystem") {
			return "; it belongs in a filesystem block"
		}
	case "mode", "allow", "deny", "quiet", "publish", "host_ports", "host_sockets", "http", "git", "pool":
		if slices.Contains(known, "network") {
			return "; it belongs in a network block"
		}
	case blockDefaults:
		return "; it belongs at the top of one of your own files, or of an administrator's"
	case "ceiling", "gateway", "managed_secret":
		return "; it belongs at the top of an administrator's file"
	}
	return suggest(name, known)
}

// expect reports whether the node has the wanted kind, and records a problem if it does not.
func (d decoder) expect(n node, name string, want kind) bool {
	switch {
	case n.kind == want || n.kind == kindInvalid:
	case want == kindBlock:
		d.add(n.line, "%s is a block: write %s { ... } with no =", name, name)
	case n.kind == kindBlock:
		d.add(n.line, "%s is not a block: write %s = and then %s", name, name, want)
	case want == kindList && n.kind == kindString:
		d.add(n.line, "%s needs a list: write [%.100q]", name, n.text)
	default:
		d.add(n.line, "%s needs %s, not %s", name, want, n.kind)
	}
	return n.kind == want
}

// block decodes a block that has no name.
func (d decoder) block(n node, known fields) {
	if !d.expect(n, n.name, kindBlock) {
		return
	}
	if len(n.labels) > 0 {
		d.add(n.line, "%s takes no name here: write %s { ... }", n.name, n.name)
	}
	d.each(n.items, known)
}

// namedBlock decodes a block that has a name, and returns the name.
func (d decoder) namedBlock(n node, check func(string) (string, error), known fields) string {
	if !d.expect(n, n.name, kindBlock) {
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

// literal is a type of value: its HCL kind, and the function that parses its text.
type literal[T any] struct {
	kind  kind
	parse func(string) (T, error)
}

func (l literal[T]) decode(d decoder, name string, n node) (Value[T], bool) {
	if !d.expect(n, name, l.kind) {
		return Value[T]{}, false
	}
	value, err := l.parse(n.text)
	if err != nil {
		d.add(n.line, "%v", err)
		return Value[T]{}, false
	}
	return setting.New(value, d.source(n)), true
}

// one decodes an attribute with a single value.
func (l literal[T]) one(d decoder, into *Value[T]) func(node) {
	return func(n node) {
		if into.IsSet() {
			d.add(n.line, "%s is already set on line %d", n.name, into.Origin.Line)
		}
		*into, _ = l.decode(d, n.name, n)
	}
}

// list decodes an attribute with a list of values.
func (l literal[T]) list(d decoder, into *[]Value[T]) func(node) {
	return func(n node) {
		if !d.expect(n, n.name, kindList) {
			return
		}
		name := "an entry of " + n.name
		for _, item := range n.items {
			if value, ok := l.decode(d, name, item); ok {
				*into = append(*into, value)
			}
		}
	}
}

// oneOf is a string from a fixed list.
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
