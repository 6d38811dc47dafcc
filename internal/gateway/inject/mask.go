package inject

import (
	"net/http"
	"slices"
	"strings"
)

// minSecretLength keeps ordinary words in a response from being masked as a key.
const minSecretLength = 8

// Secrets are strings that a server might echo. Each is replaced by the same number of asterisks,
// so Content-Length and WebSocket frame lengths stay correct.
type Secrets []string

func (s Secrets) with(secrets ...string) Secrets {
	for _, secret := range secrets {
		if len(secret) >= minSecretLength && !slices.Contains(s, secret) {
			s = append(s, secret)
		}
	}
	return s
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

// Masks are applied one after the other, the managed keys first. A key of the user's that overlaps a managed one could
// otherwise spoil its mask, or show by being masked that it has guessed a part of it.
type Masks []Secrets

// MaskHeader masks every value in place.
func (m Masks) MaskHeader(header http.Header) {
	for _, secrets := range m {
		secrets.MaskHeader(header)
	}
}

// LimitCompression is Secrets.LimitCompression for all of them.
func (m Masks) LimitCompression(header http.Header) { slices.Concat(m...).LimitCompression(header) }

// MaskResponse is Secrets.MaskResponse for each of them.
func (m Masks) MaskResponse(response *http.Response) error {
	for _, secrets := range m {
		if err := secrets.MaskResponse(response); err != nil {
			return err
		}
	}
	return nil
}
