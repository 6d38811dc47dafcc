// Package text formats text for display. It escapes untrusted text so that no terminal or shell interprets it.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes control characters, bidirectional controls and invalid UTF-8.
func Line(s string) string { return escape(s, "") }

// Block is like Line, but leaves newlines and tabs unchanged.
func Block(s string) string { return escape(s, "\n\t") }

func escape(s, kept string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(kept, r):
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		default:
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Shell quotes each word that needs it for a POSIX shell, and joins them with spaces.
func Shell(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./_-"
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// Typed quotes a word for a command that the user is to copy. A word that Line would change gets the $'...' form,
// which bash and zsh read.
func Typed(word string) string {
	if Line(word) == word {
		return Shell(word)
	}
	var out strings.Builder
	for _, b := range []byte(word) {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' {
			fmt.Fprintf(&out, `\%03o`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return "$'" + out.String() + "'"
}

// Names lists the first few names for a message, escaped with Line, and counts the rest.
func Names(names []string) string {
	const most = 8
	list := Line(strings.Join(names[:min(len(names), most)], ", "))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", list, len(names)-most)
	}
	return list
}

// Size formats a number of bytes in human-readable form, such as 1.5G.
func Size(bytes uint64) string {
	value := float64(bytes)
	unit := 0
	for value >= 1024 && unit < 4 {
		value /= 1024
		unit++
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + "BKMGT"[unit:unit+1]
}
