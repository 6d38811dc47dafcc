package review

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/patch"
)

// WriteChange writes the patch of one change, with control characters escaped. It works after Close too.
// For a protected path that ApplyVersion can apply, it returns a digest of the very bytes that the patch was made from.
func (h *Held) WriteChange(w io.Writer, item Item) (version string, err error) {
	p := patch.NewWriter(w, patch.Display{}, h.rules.Dir)
	old, held, unreadable := h.contents(item)
	p.Change(item.Path, item.Old, item.New, func() (_, _ patch.Content, _ error) { return old, held, unreadable })
	if unreadable != nil || !h.canOffer(item) {
		return "", p.Flush()
	}
	if _, isText := patch.Hunks(old.Data, held.Data); !isText {
		return "", p.Flush() // one NUL would hide a whole script
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%o %o %d %s%s", item.Old.Mode, item.New.Mode, len(old.Data), old.Data, held.Data)
	return fmt.Sprintf("%x", digest.Sum(nil)), p.Flush()
}

// canOffer reports whether a change is protected, and applying it would change nothing else.
func (h *Held) canOffer(item Item) bool {
	below := func(other Item) bool { return other.Path != item.Path && plan.Under(other.Path, item.Path) }
	return item.Protected != "" && !item.Conflict && item.Bulk == "" && item.Ref == nil &&
		item.New.Size <= maxOfferedSize && !slices.ContainsFunc(h.Items, below)
}

// NamesProtected reports whether Apply would write a protected path if it were given this one.
func (h *Held) NamesProtected(path string) bool {
	return slices.ContainsFunc(h.Items, func(item Item) bool {
		return item.Protected != "" && plan.Under(item.Path, path) && plan.Under(path, item.Protected)
	})
}

// ApplyVersion applies the change to one protected path, if WriteChange still gives that version for it. As with an
// Offer, it checks and applies a copy, since a sandbox can go on writing. h must be from OpenToApply, and is closed.
func (h *Held) ApplyVersion(path, version string) (done Applied, err error) {
	changed := fail.New(fail.Failed, "nothing was applied: %s has changed since it was shown", text.Line(h.Rel(path))).
		WithHint("read it again")
	i := slices.IndexFunc(h.Items, func(item Item) bool { return item.Path == path })
	if i < 0 || version == "" || !h.canOffer(h.Items[i]) {
		return done, changed
	}
	one := *h
	one.Items = []Item{h.Items[i]}
	offer := &Offer{Held: &one}
	defer func() { err = errors.Join(err, offer.Close()) }()
	if err := offer.freeze(); err != nil {
		return done, fmt.Errorf("cannot copy the held change: %w", err)
	}
	if frozen, _ := one.WriteChange(io.Discard, h.Items[i]); frozen != version { // writing to Discard cannot fail
		return done, changed
	}
	h.frozen = one.frozen
	return h.Apply([]string{path}, false)
}
