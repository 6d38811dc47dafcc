package watch

import (
	"errors"
	"strings"

	"sbx/internal/workspace/review"
)

const maxDiff = 1 << 20

var errFull = errors.New("the diff is too long")

// Diff is a sandbox's held changes as a patch.
type Diff struct {
	Patch string `json:"patch"`
	// Cut is true if the patch was truncated.
	Cut bool `json:"cut"`
}

// Diff returns a sandbox's held changes, truncated to what a page can show.
func (b *Board) Diff(id string) (Diff, error) {
	r, err := b.find(id, nil)
	if err != nil {
		return Diff{}, err
	}
	var patch boundedText
	if err := review.WriteDiff(&patch, b.places, r.Record); err != nil && !patch.full {
		return Diff{}, err
	}
	return Diff{Patch: patch.text.String(), Cut: patch.full}, nil
}

type boundedText struct {
	text strings.Builder
	full bool
}

func (t *boundedText) Write(p []byte) (int, error) {
	n, _ := t.text.Write(p[:min(len(p), maxDiff-t.text.Len())])
	if n < len(p) {
		t.full = true
		return n, errFull
	}
	return n, nil
}
