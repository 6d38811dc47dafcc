package dotenv

import "strings"

var (
	sectionHeader = pattern(`\[[\w.:-]{1,64}\]`)
	pypiSetting   = pattern(`([\w-]+)[ \t]*[=:][ \t]*(.*)`)
	pypiServers   = pattern(`[\w. -]{0,200}`)
)

// pypirc follows Python's configparser, in which a line that is indented deeper than a key continues its value.
func pypirc(text, example string) (lines []string) {
	public := lineSet(example)
	inSection := false
	key, keyIndent := "", 0
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			if key == "index-servers" && pypiServers().MatchString(line) {
				lines = append(lines, "    "+line)
			}
		case line[0] == '[':
			key = ""
			inSection = sectionHeader().MatchString(line)
			if inSection {
				lines = append(lines, line)
			}
		case inSection && pypiSetting().MatchString(line):
			match := pypiSetting().FindStringSubmatch(line)
			key, keyIndent = strings.ToLower(match[1]), indent
			if value, shown := pypiValue(key, match[2], public[line]); shown {
				lines = append(lines, strings.TrimSpace(key+" = "+value))
			}
		}
	}
	return lines
}

func pypiValue(key, value string, public bool) (text string, shown bool) {
	switch {
	case public, key == "username" && value == "__token__":
		return value, true
	case key == "index-servers" && pypiServers().MatchString(value):
		return value, true
	case key == "index-servers":
		return "", true
	case key == "repository":
		url, _ := publicURL(value)
		return url, true
	}
	return Placeholder, key == "username" || key == "password"
}
