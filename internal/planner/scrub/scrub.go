// Package scrub removes credentials from a program's settings file. It knows JSON, TOML and YAML, and nothing about any
// particular program.
package scrub

import (
	"strings"
)

// Settings returns a file's content without anything that looks like a credential.
//
// The keys in omit belong to the sandbox: they keep the values that they have in previous, the sandbox's last version
// of the file. A key may be a path such as security.auth.
func Settings(name string, data, previous []byte, omit []string) ([]byte, error) {
	format, err := formatOf(name)
	if err != nil {
		return nil, err
	}
	settings, err := format.decode(data)
	if err != nil {
		return nil, err
	}
	clean(settings, false)
	old, _ := format.decode(previous)
	for _, key := range omit {
		keepOld(settings, old, strings.Split(key, "."))
	}
	return format.encode(settings)
}

// Only returns a file with one top-level key and no credential, or nil if it lacks the key.
func Only(name string, data []byte, key string) []byte {
	format, err := formatOf(name)
	if err != nil {
		return nil
	}
	settings, err := format.decode(data)
	if err != nil || settings[key] == nil {
		return nil
	}
	clean(settings, false)
	out, _ := format.encode(table{key: settings[key]})
	return out
}

type table = map[string]any

func keepOld(settings, old table, path []string) {
	key := path[0]
	if len(path) == 1 {
		settings[key] = old[key]
		if old[key] == nil {
			delete(settings, key)
		}
		return
	}
	inner, _ := settings[key].(table)
	oldInner, _ := old[key].(table)
	if inner == nil {
		inner = table{}
	}
	keepOld(inner, oldInner, path[1:])
	if len(inner) > 0 {
		settings[key] = inner
	}
}

// clean deletes what may be a credential. Among environment variables, that is anything but a short, plain word.
func clean(settings table, variables bool) {
	for key, value := range settings {
		name := strings.ToLower(key)
		if namesCredential(name, value) || (variables && !isPlain(value)) {
			delete(settings, key)
			continue
		}
		settings[key] = cleanValue(value, isVariables(name))
		if settings[key] == nil {
			delete(settings, key)
		}
	}
}

func cleanValue(value any, variables bool) any {
	switch value := value.(type) {
	case table:
		clean(value, variables)
	case []any:
		kept := []any{}
		for _, item := range value {
			item = cleanValue(item, variables)
			if item != nil {
				kept = append(kept, item)
			}
		}
		return kept
	case string:
		if holdsCredential(value) {
			return nil
		}
	}
	return value
}
