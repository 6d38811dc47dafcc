package policies

import (
	"embed"
	"strings"
)

// Each file defines the agent or preset that it is named after, so that a start parses only those it needs.
//
//go:embed builtin/*.hcl
var builtinFiles embed.FS

const builtinDefaults = "defaults"

// builtin decodes one built-in file. For an unknown name, the result is empty.
func builtin(name string) *document {
	path := "builtin/" + name + Extension
	source, err := builtinFiles.ReadFile(path)
	if err != nil {
		return &document{}
	}
	return newFile(path, string(source), nil, roleBuiltin).document
}

func builtinDefinitions() (all []*definition) {
	entries, _ := builtinFiles.ReadDir("builtin") // an embedded folder is always readable
	for _, entry := range entries {
		all = append(all, builtin(strings.TrimSuffix(entry.Name(), Extension)).definitions...)
	}
	return all
}
