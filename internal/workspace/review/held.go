package review

import (
	"errors"
	"fmt"
	"slices"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// Held is the changes that await the user's decision after a run. Under --review that is the run's layer. Otherwise it
// is all changes that the project's runs have made to protected paths.
type Held struct {
	// Items lists each folder before its content.
	Items []Item
	// Notes come from the final scans of runs whose supervisor was killed.
	Notes []string

	id      string
	store   layer.Store
	rules   *rules.Rules
	layer   layer.Layer
	overlay *layer.Overlay // nil except for a run under --review
	// running is true if this sandbox is running, and inUse if any sandbox of the project is.
	running, inUse bool
	// inCopies says that the layer is the project's copies, which are locked once they are opened.
	inCopies  bool
	armedDirs map[string]bool
	// secrets lists the hidden files that the layer has moved or replaced.
	secrets []string
	// frozen has an Offer's copy of each of its changes, by path.
	frozen map[string]string
}

// Item is a change, and how to treat it.
type Item struct {
	layer.Change
	// Protected is the path that must be named to apply it, or one below that.
	Protected string
	// GitDir is the repository of which it is one of git's own files.
	GitDir string
	// Bulk is the ignored file or folder under which it is counted, instead of being listed.
	Bulk string
}

// Open finds what is held, which may be nothing. It must be closed.
func Open(places paths.User, r record.Record) (*Held, error) {
	h, err := OpenUnread(places, r)
	if err != nil {
		return nil, err
	}
	if err := h.read(); err != nil {
		_ = h.Close()
		return nil, fail.New(fail.Failed, "cannot read the changes of %s: %v", r.ID, err).
			WithHint("`sbxctl discard %s` discards them", r.ID)
	}
	return h, nil
}

// OpenUnread leaves Items empty, so that even a layer that cannot be read can be discarded. It takes no lock.
func OpenUnread(places paths.User, r record.Record) (h *Held, err error) {
	h = &Held{id: r.ID, store: layer.StoreOf(places, r.ProjectKey), rules: &rules.Rules{Dir: r.Dir}}
	if !safefs.Plain.Stat(string(h.store)).Exists() {
		return h, nil
	}
	notes, running := monitor.Recover(h.store)
	h.Notes = notes
	h.inUse = running > 0
	h.running = r.State == record.Running || monitor.Running(h.store, r.ID)
	if !r.Review {
		h.inCopies = true
		return h, nil
	}
	overlay, err := layer.OpenOverlay(h.store, r.ID)
	if safefs.Missing(err) {
		return h, nil
	}
	h.layer, h.overlay = overlay, overlay
	return h, nil
}

// Close releases the layer.
func (h *Held) Close() error {
	if h.layer == nil {
		return nil
	}
	return h.layer.Close()
}

// Dir is the project's directory.
func (h *Held) Dir() string { return h.rules.Dir }

// Names lists paths for a message.
func (h *Held) Names(paths []string) string { return h.rules.Names(paths) }

// Rel returns path relative to the project if it is inside it.
func (h *Held) Rel(path string) string { return h.rules.Rel(path) }

func (h *Held) openCopies() error {
	if !h.inCopies || h.layer != nil {
		return nil
	}
	copies, err := layer.OpenCopies(h.store)
	if err == nil {
		h.layer = copies
	}
	return err
}

// unlockCopies comes before any output, which a pager can block. Running sandboxes need the lock to hide a new secret.
// Nothing can be applied afterwards.
func (h *Held) unlockCopies() error {
	if !h.inCopies {
		return nil
	}
	return h.Close()
}

func (h *Held) read() (err error) {
	if err := h.openCopies(); err != nil || h.layer == nil {
		return err
	}
	if h.overlay != nil {
		if err := h.overlay.Lock(); err != nil {
			return err
		}
		if h.rules, err = rules.Decode(h.overlay.About(monitor.RulesKey)); err != nil {
			return fmt.Errorf("its layer is damaged: %w", err)
		}
	}
	return h.list()
}

func (h *Held) list() error {
	changes, err := h.layer.Changes()
	h.Items = make([]Item, len(changes))
	h.armedDirs = map[string]bool{}
	for i, change := range changes {
		h.Items[i] = h.classify(change)
	}
	return err
}

// Discarded is what Discard did.
type Discarded struct {
	// What describes the changes. It is empty if there were none.
	What string
	// Saved lists where the sandboxes' versions of protected files are kept. Nothing is kept of a layer.
	Saved layer.Shelves
}

// Discard removes everything that is held.
func (h *Held) Discard() (done Discarded, err error) {
	if err := errors.Join(h.mustHaveEnded("discard"), h.openCopies()); err != nil || h.layer == nil {
		return done, err
	}
	if h.overlay != nil {
		_ = h.overlay.Lock() // a layer with a damaged table can still be discarded
		return Discarded{What: "the changes of " + h.id}, h.overlay.Discard()
	}
	var roots []string
	_ = h.list() // what cannot be listed is still discarded
	for _, item := range h.Items {
		roots = append(roots, item.Protected)
	}
	slices.Sort(roots)
	if len(roots) > 0 {
		done.What = "the changes to " + h.Names(slices.Compact(roots))
	}
	err = h.layer.Discard()
	if copies, ok := h.layer.(*layer.Copies); ok {
		done.Saved = copies.Shelved
	}
	return done, err
}

// mustHaveEnded fails while a layer is in use, because overlayfs does not support changes underneath it.
func (h *Held) mustHaveEnded(verb string) error {
	if h.overlay == nil || !h.running {
		return nil
	}
	return fail.New(fail.Failed, "cannot %s the changes of %s while it runs", verb, h.id).
		WithHint("stop it first: sbxctl stop %s", h.id)
}
