package gitpush

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
)

// OnlyDownloads reports whether the body of an LFSBatch request asks for downloads. It reads at most MaxHead.
// Servers differ on repeated keys and on their case, so every key that one might use must say so.
func OnlyDownloads(body io.Reader) bool {
	data, err := io.ReadAll(io.LimitReader(body, MaxHead))
	if err != nil || len(data) == MaxHead || !json.Valid(data) {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	if start, err := decoder.Token(); err != nil || start != json.Delim('{') {
		return false
	}
	found := false
	for decoder.More() {
		key, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			return false
		}
		if name, _ := key.(string); strings.EqualFold(name, "operation") {
			if string(value) != `"download"` {
				return false
			}
			found = true
		}
	}
	return found
}
