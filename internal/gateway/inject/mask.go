package inject

import (
	"net/http"
	"strings"
)

// minSecretLength keeps ordinary words in a response from being masked as a key.
const minSecretLength = 8

// Secrets are strings that a server might echo. Each is replaced by the same number of asterisks,
// so Content-Length and WebSocket frame lengths stay correct.
type Secrets []string

func (s Secrets) with(secret string) Secrets {
	if len(secret) < minSecretLength {
		return s
	}
	return append(s, secret)
}

// Mask returns the text with the secrets masked.
func (s Secrets) Mask(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
	}
	return text
}

// MaskHeader masks every value in place.
func (s Secrets) MaskHeader(header http.Header) {
	for _, values := range header {
		for i, value := range values {
			values[i] = s.Mask(value)
		}
	}
}
