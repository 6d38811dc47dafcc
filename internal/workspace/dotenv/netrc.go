package dotenv

import "strings"

// netrc shows only the names of machines. It leaves out macros.
func netrc(text, _ string) (lines []string) {
	for text != "" {
		var keyword, value string
		keyword, text = netrcToken(text)
		switch keyword {
		case "machine":
			value, text = netrcToken(text)
			if !hostName().MatchString(value) {
				value = unknownHost
			}
			lines = append(lines, "machine "+value)
		case "default":
			lines = append(lines, keyword)
		case "login", "password", "account":
			_, text = netrcToken(text)
			if len(lines) > 0 && keyword != "account" {
				lines = append(lines, "  "+keyword+" "+Placeholder)
			}
		case "macdef":
			_, text, _ = strings.Cut(text, "\n\n")
		default: // a comment, or the rest of a password that has a space
			_, text, _ = strings.Cut(text, "\n")
		}
	}
	return lines
}

// netrcToken returns the next word or quoted string.
func netrcToken(text string) (token, rest string) {
	text = strings.TrimLeft(text, " \t\n")
	quoted := strings.HasPrefix(text, `"`)
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '\\' && quoted:
			at++
		case c == '"' && quoted && at > 0:
			return text[1:at], text[at+1:]
		case !quoted && (c == ' ' || c == '\t' || c == '\n'):
			return text[:at], text[at:]
		}
	}
	return text, ""
}
