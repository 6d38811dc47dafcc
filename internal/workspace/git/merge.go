package git

import (
	"slices"
	"strings"
)

func (c *Config) byKey() map[Key][]string {
	values := map[Key][]string{}
	for _, setting := range c.Settings {
		values[setting.Key] = append(values[setting.Key], setting.Value)
	}
	return values
}

// Differences lists the keys whose values are not the same in both.
func Differences(a, b *Config) []Key {
	var keys []Key
	inA, inB, seen := a.byKey(), b.byKey(), map[Key]bool{}
	for _, setting := range slices.Concat(a.Settings, b.Settings) {
		if key := setting.Key; !seen[key] && !slices.Equal(inA[key], inB[key]) {
			seen[key] = true
			keys = append(keys, key)
		}
	}
	return keys
}

// Take returns c's text with these keys as they are in from. Other lines stay as they are.
func (c *Config) Take(from *Config, keys []Key) string {
	taken := map[Key]bool{}
	for _, key := range Differences(c, from) {
		taken[key] = false
	}
	for _, key := range keys {
		_, taken[key] = taken[key]
	}
	var out strings.Builder
	at := 0
	for _, setting := range c.Settings {
		if taken[setting.Key] {
			out.WriteString(c.Text[at:setting.start])
			at = setting.end
		}
	}
	out.WriteString(c.Text[at:])
	var last Key
	for _, setting := range from.Settings {
		if !taken[setting.Key] {
			continue
		}
		if section := (Key{Section: setting.Section, Subsection: setting.Subsection}); section != last {
			if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
				out.WriteByte('\n')
			}
			out.WriteString(header(section))
			last = section
		}
		out.WriteString("\t" + setting.Name + " = " + quote(setting.Value) + "\n")
	}
	return out.String()
}

func header(key Key) string {
	if key.Subsection == "" {
		return "[" + key.Section + "]\n"
	}
	return "[" + key.Section + ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(key.Subsection) + "\"]\n"
}

func quote(value string) string {
	if !strings.ContainsAny(value, " \t\r\n\b\"\\#;") {
		return value
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`).Replace(value) + `"`
}

// Upstreams picks, of the keys that a sandbox changed, those that may go to the
// host unasked: a branch's upstream, where that is a remote that the host has.
func Upstreams(changed []Key, sandbox, host *Config) []Key {
	var keys []Key
	inSandbox, inHost := sandbox.byKey(), host.byKey()
	for _, key := range changed {
		remote, merge := Key{"branch", key.Subsection, "remote"}, Key{"branch", key.Subsection, "merge"}
		if key != remote && key != merge || !PlainRef(key.Subsection) {
			continue
		}
		remotes, merges := inSandbox[remote], inSandbox[merge]
		unset := len(remotes)+len(merges) == 0
		set := len(remotes) == 1 && len(inHost[Key{"remote", remotes[0], "url"}]) > 0 &&
			len(merges) == 1 && strings.HasPrefix(merges[0], "refs/") && PlainRef(merges[0])
		if set || unset {
			keys = append(keys, remote, merge)
		}
	}
	return keys
}

// PlainRef reports whether a name has none of the characters that a ref cannot have.
func PlainRef(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`\:?*[~^`, r) })
}
