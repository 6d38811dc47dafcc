package scrub

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

const maxDepth = 1000

type format struct {
	parse  func([]byte) (table, error)
	encode func(table) ([]byte, error)
}

func formatOf(name string) (format, error) {
	switch filepath.Ext(name) {
	case ".json", ".jsonc":
		return format{parseJSON, encodeJSON}, nil
	case ".toml":
		return format{parseTOML, func(t table) ([]byte, error) { return toml.Marshal(t) }}, nil
	case ".yml", ".yaml":
		return format{parseYAML, encodeYAML}, nil
	}
	return format{}, errors.New("it is not JSON, TOML or YAML")
}

// decode never returns a parser's own error, because that may quote a credential.
func (f format) decode(data []byte) (table, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) == 0 {
		return table{}, nil
	}
	if nesting(data) > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	settings, err := f.parse(data)
	if err != nil || settings == nil {
		return nil, errors.New("it has a syntax error")
	}
	return settings, nil
}

func nesting(data []byte) (deepest int) {
	depth := 0
	for _, c := range data {
		switch c {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

func parseJSON(data []byte) (settings table, err error) {
	if data, err = hujson.Standardize(append(slices.Clone(data), '\n')); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&settings)
	return settings, err
}

func encodeJSON(settings table) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(settings)
	return out.Bytes(), err
}

func parseTOML(data []byte) (settings table, err error) {
	err = toml.Unmarshal(data, &settings)
	return settings, err
}

// yamlBlock is the text of a top-level key's value. It is kept verbatim or dropped as a whole, and never interpreted.
type yamlBlock string

func parseYAML(data []byte) (table, error) {
	blocks := map[string]string{}
	key := ""
	for line := range strings.Lines(strings.ReplaceAll(string(data), "\r\n", "\n")) {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\n"), " #")
		switch name, rest, found := strings.Cut(line, ":"); {
		case strings.TrimSpace(line) == "" || line[0] == '#' || line == "---":
		case strings.ContainsAny(line[:1], " \t-") && key != "":
			blocks[key] += line + "\n"
		case found && madeOf(name, word):
			key = name
			blocks[name] = rest + "\n"
		default:
			return nil, errors.ErrUnsupported
		}
	}
	settings := table{}
	for key, block := range blocks {
		if !holdsCredential(block) && !nestsCredential(block) {
			settings[key] = yamlBlock(block)
		}
	}
	return settings, nil
}

func nestsCredential(block string) bool {
	parts := strings.Split(strings.ToLower(block), ":")
	return slices.ContainsFunc(parts[:len(parts)-1], func(before string) bool {
		before = strings.TrimRight(before, `"' `)
		return namesCredential(before[len(strings.TrimRight(before, word)):], "")
	})
}

func encodeYAML(settings table) (out []byte, _ error) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if block, ok := settings[key].(yamlBlock); ok {
			out = append(out, key+":"+string(block)...)
		}
	}
	return out, nil
}
