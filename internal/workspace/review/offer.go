package review

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/safefs"
)

// More than this is too much to decide on with one key.
const (
	maxOffered     = 100
	maxOfferedSize = 16 << 20
)

// Offer is some of the held changes, as they were at one moment. Another sandbox of the project can go on writing to
// the private copies, so both its patch and Accept read from a copy of its own. It holds no lock.
type Offer struct {
	*Held
	places paths.User
	record record.Record
	dir    string
}

// NewOffer takes the held changes at or below the paths, except for conflicts and for what a patch only counts.
// The offer has no Items if that leaves none, or too much. It must be closed.
func NewOffer(places paths.User, r record.Record, at []string) (*Offer, error) {
	held, err := Open(places, r)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	o := &Offer{Held: held, places: places, record: r}
	held.markBulk()
	held.Items = slices.DeleteFunc(held.Items, func(item Item) bool {
		return item.Conflict || item.Bulk != "" || !plan.UnderAny(item.Path, at)
	})
	var size int64
	for _, item := range held.Items {
		size += min(item.New.Size, maxOfferedSize+1)
	}
	if len(held.Items) == 0 || len(held.Items) > maxOffered || size > maxOfferedSize {
		held.Items = nil
		return o, nil
	}
	if err := o.freeze(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot copy the held changes: %w", err), o.Close())
	}
	return o, nil
}

func (o *Offer) freeze() error {
	offers, err := o.store.Make("offers")
	if err != nil {
		return err
	}
	removeAbandonedOffers(offers)
	//nolint:forbidigo // this is in sbx's state folder, which no sandbox sees
	if o.dir, err = os.MkdirTemp(offers, ""); err != nil {
		return err
	}
	access := o.layer.Access()
	o.frozen = map[string]string{}
	for i, item := range o.Items {
		copied := o.dir + "/" + strconv.Itoa(i)
		o.frozen[item.Path] = copied
		if !item.New.Exists() {
			continue
		}
		if err := access.Put(item.Held, copied); err != nil {
			return err
		}
		if access.Stat(copied).Kind() != item.New.Kind() {
			return fmt.Errorf("%s has just changed", text.Line(o.Rel(item.Path)))
		}
		if !item.New.IsLink() {
			if err := access.Chmod(copied, item.New.Perm()); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeAbandonedOffers cleans up after terminals that were closed at the question.
func removeAbandonedOffers(offers string) {
	const maxAge = 7 * 24 * time.Hour
	names, _ := safefs.Plain.Names(offers)
	for _, name := range names {
		if !safefs.Plain.Stat(offers + "/" + name).ChangedSince(time.Now().Add(-maxAge).UnixNano()) {
			_ = safefs.Plain.RemoveAll(offers + "/" + name)
		}
	}
}

// source returns the file from which to read the sandbox's side of a change.
func (h *Held) source(change layer.Change) string {
	if copied, found := h.frozen[change.Path]; found {
		return copied
	}
	return change.Held
}

// Accept applies the offer. It writes nothing if either side of one of its changes has changed since.
func (o *Offer) Accept() (Applied, error) {
	now, err := OpenToApply(o.places, o.record)
	if err != nil {
		return Applied{}, err
	}
	defer now.Close()
	var named []string
	for _, item := range o.Items {
		unchanged := func(other Item) bool {
			return other.Path == item.Path && other.Old.Stamp() == item.Old.Stamp() &&
				other.New.Stamp() == item.New.Stamp() && !other.Conflict
		}
		if !slices.ContainsFunc(now.Items, unchanged) {
			const changed = "nothing was applied: %s has changed since it was shown"
			return Applied{}, fail.New(fail.Failed, changed, text.Line(o.Rel(item.Path))).
				WithHint("`sbxctl diff %s` shows what is held now", o.id)
		}
		named = append(named, item.Path)
	}
	now.Items, now.frozen = o.Items, o.frozen
	done, err := now.Apply(named, false)
	if err != nil {
		return done, err
	}
	return done, now.Close()
}

// Close removes the offer's copy. The changes stay held.
func (o *Offer) Close() error {
	if o.dir == "" {
		return nil
	}
	return errors.Join(o.Held.Close(), safefs.Plain.RemoveAll(o.dir))
}
