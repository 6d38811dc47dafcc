package apparmor

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Conflict returns the path of another enabled file with a profile that attaches to p's program, or "" if there is
// none. A pattern that matches every program, such as /**, is not a conflict, because an exact path takes precedence.
func (h Host) Conflict(p Profile) string {
	entries, _ := os.ReadDir(h.Dir)
	tunables := h.tunables()
	for _, entry := range entries {
		name := entry.Name()
		if name == p.Name || skipped(name) || h.Disabled(Profile{Name: name}) {
			continue
		}
		content, _ := os.ReadFile(filepath.Join(h.Dir, name))
		if attaches(string(content), tunables, p.Program) {
			return filepath.Join(h.Dir, name)
		}
	}
	return ""
}

// skipped reports whether AppArmor ignores a file with this name.
func skipped(name string) bool {
	suffix := filepath.Ext(name)
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || strings.HasPrefix(suffix, ".dpkg-") ||
		slices.Contains([]string{".pacnew", ".pacsave", ".rpmnew", ".rpmsave", ".orig", ".rej"}, suffix)
}

// variables holds the values of each @{name}.
type variables map[string][]string

func (h Host) tunables() variables {
	all := variables{}
	_ = filepath.WalkDir(filepath.Join(h.Dir, "tunables"), func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		all.read(string(content))
		return nil
	})
	return all
}

func (v variables) read(content string) {
	for line := range strings.Lines(content) {
		name, values, found := strings.Cut(line, "=")
		name = strings.Trim(name, " \t+")
		if found && strings.HasPrefix(name, "@{") && strings.HasSuffix(name, "}") {
			v[name] = append(v[name], words(values)...)
		}
	}
}

// expand replaces each variable with a {a,b} list of its values. The limits stop a recursive definition.
func (v variables) expand(pattern string) string {
	const maxRounds, maxLength = 8, 1 << 16
	for range maxRounds {
		for name, values := range v {
			uses := strings.Count(pattern, name)
			if uses == 0 {
				continue
			}
			alternatives := "{" + strings.Join(values, ",") + "}"
			if len(pattern)+uses*len(alternatives) < maxLength {
				pattern = strings.ReplaceAll(pattern, name, alternatives)
			}
		}
	}
	return pattern
}

// attaches reports whether a file has a profile that attaches to the program specifically.
func attaches(content string, tunables variables, program string) bool {
	own := variables{}
	own.read(content)
	return slices.ContainsFunc(attachments(content), func(pattern string) bool {
		pattern = tunables.expand(own.expand(pattern))
		return matches(pattern, program) && !matches(pattern, program+"-other")
	})
}

// attachments lists the path patterns that a file's top-level profiles attach to.
func attachments(content string) []string {
	var patterns, head []string
	depth := 0
	for line := range strings.Lines(content) {
		fields := words(line)
		startsWithVariable := len(fields) > 0 && strings.HasPrefix(fields[0], "@{")
		if startsWithVariable && strings.Contains(line, "=") && fields[len(fields)-1] != "{" {
			continue // an assignment
		}
		for _, word := range fields {
			switch {
			case strings.HasSuffix(word, "{") || word == "{}":
				if depth == 0 {
					patterns = append(patterns, attachment(append(head, strings.TrimSuffix(word, "{")))...)
				}
				depth += strings.Count(word, "{") - strings.Count(word, "}")
				head = nil
			case word == "}":
				depth--
				head = nil
			default:
				head = append(head, word)
			}
		}
	}
	return patterns
}

// attachment returns the last path before a profile's brace, as in `/path {` and `profile name /path {`.
func attachment(head []string) []string {
	for _, word := range slices.Backward(head) {
		if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "@{") {
			return []string{word}
		}
		if word == "profile" {
			break
		}
	}
	return nil
}

// words splits a line at spaces outside double quotes, up to a comment.
func words(line string) []string {
	quoted := false
	fields := strings.FieldsFunc(line, func(r rune) bool {
		quoted = quoted != (r == '"')
		return !quoted && strings.ContainsRune(" \t\r\n", r)
	})
	for i, field := range fields {
		if strings.HasPrefix(field, "#") {
			return fields[:i]
		}
		fields[i] = strings.Trim(field, `"`)
	}
	return fields
}

// matches implements AppArmor's path patterns, in which a doubled slash counts as one.
func matches(pattern, path string) bool {
	source := strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`, `\?`, `[^/]`, `\{`, `(?:`, `\}`, `)`, `,`, `|`,
		`\[\^`, `[^`, `\[`, `[`, `\]`, `]`, `/`, `/?`).Replace(regexp.QuoteMeta(pattern))
	matched, _ := regexp.MatchString("^(?:"+source+")$", path)
	return matched
}
