package dotenv

import "strings"

var (
	npmKey        = pattern(`(@[\w.-]+:)?[A-Za-z_][\w.-]*(\[\])?`)
	npmCredential = pattern(`_authToken|_auth|_password|username`)
	npmSensitive  = pattern(`(?i)_.*|.*(token|secret|passw|key|otp|user|licen[cs]e).*|.*auth[^o].*`)
	npmURLKey     = pattern(`(?i).*(registry|mirror|url|site)`)
	// npmChoiceKey is a setting whose value is a keyword, a version or a pattern of package names.
	npmChoiceKey = pattern(`(access|audit-level|auth-type|before|include|install-strategy|loglevel|node-linker|omit|` +
		`package-import-method|resolution-mode|save-prefix|save-workspace-protocol|link-workspace-packages|tag|` +
		`(public-)?hoist-pattern|(use-)?node-version|fetch-[a-z-]+|min(imum)?-release-age)(\[\])?`)
	npmChoice   = pattern(`[\w@*!^~./:-]{0,64}`)
	npmVariable = pattern(`\$\{[A-Za-z_]\w*\??\}`)
)

// npmrc leaves out the other settings, because npm would fail on a placeholder for a path or a proxy.
func npmrc(text, example string) (lines []string) {
	public := lineSet(example)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, assigns := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch {
		case strings.IndexAny(line, "#;") == 0:
		case sectionHeader().MatchString(line), assigns && public[line]:
			lines = append(lines, line)
		case assigns:
			if setting := npmSetting(key, npmValue(value)); setting != "" {
				lines = append(lines, setting)
			}
		}
	}
	return lines
}

func npmValue(value string) string {
	for _, comment := range []string{" #", " ;"} {
		value, _, _ = strings.Cut(value, comment)
	}
	return strings.Trim(value, " \t\"'")
}

// npmSetting returns the line that is shown for a setting, or "".
func npmSetting(key, value string) string {
	scope := ""
	if colon := strings.LastIndex(key, ":"); strings.HasPrefix(key, "//") && colon > 0 {
		registry, ok := publicURL(key[:colon])
		if !ok {
			return ""
		}
		scope, key = registry+":", key[colon+1:]
	}
	switch {
	case !npmKey().MatchString(key):
		return ""
	case npmVariable().MatchString(value):
	case npmCredential().MatchString(key):
		value = Placeholder
	case npmChoiceKey().MatchString(key) && npmChoice().MatchString(value):
	case key == "registry" || strings.HasSuffix(key, ":registry"):
		value, _ = publicURL(value)
	case npmSensitive().MatchString(key):
		return ""
	case booleanOrNumber().MatchString(value):
	case npmURLKey().MatchString(key):
		value, _ = publicURL(value)
	default:
		return ""
	}
	return scope + key + "=" + value
}

func lineSet(text string) map[string]bool {
	set := map[string]bool{}
	for line := range strings.Lines(text) {
		set[strings.TrimSpace(line)] = true
	}
	return set
}
