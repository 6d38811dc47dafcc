package watch

import (
	"errors"
	"strings"

	"sbx/internal/workspace/review"
)

const maxDiff = 1 << 20

var errFull = errors.New("the diff is too long")

// Diff is the patch of what is held for a sandbox.
type Diff struct {
	Patch string `json:"patch"`
	// Cut says that the patch goes on.
	Cut bool `json:"cut"`
}

// Diff returns as much of the held changes as a page can show.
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
