package review

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Held is the changes that await the user's decision after a run. Under --review that is the run's layer. Otherwise it
// is all changes that the project's runs have made to protected paths.
type Held struct {
	// Items lists each folder before its content.
	Items []Item
	// Notes come from the final scans of runs whose supervisor was killed.
	Notes []string

	// id is that of the run which the user has named, and layerID that of the first one in the same layer.
	id, layerID string
	store       layer.Store
	rules       *rules.Rules
	layer       layer.Layer
	overlay     *layer.Overlay // nil except for a run under --review
	// running is true if this sandbox is running, and inUse if any sandbox of the project is.
	running, inUse bool
	// elsewhere says that the run was not in the project's own directory.
	elsewhere bool
	// inCopies says that the layer is the project's copies, which are locked once they are opened.
	inCopies bool
	// hasLayer says that the run has a layer, even if it cannot be opened.
	hasLayer bool
	// unopened says why it cannot be opened.
	unopened error
	// isRead says that what is held has been locked, and Items filled in.
	isRead    bool
	armedDirs map[string]bool
	// listed is how many changes are held. Items has fewer if it has been narrowed.
	listed int
	// secrets lists the hidden files that the layer has moved or replaced.
	secrets []string
	// startVersions has what those held at the start of each run.
	startVersions map[string][]snapshot.File
	// frozen has an Offer's copy of each of its changes, by path.
	frozen map[string]string
	// writes is the lock that OpenToApply takes. movedTo is where the project is, if the changes cannot follow it.
	writes  *os.File
	movedTo string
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
		return nil, err
	}
	return h, nil
}

// OpenUnread leaves Items empty, so that even a layer that cannot be read can be discarded. It takes no lock.
func OpenUnread(places paths.User, r record.Record) (h *Held, err error) {
	h = &Held{id: r.ID, store: layer.StoreOf(places, r.ProjectKey), rules: &rules.Rules{Dir: r.Dir}}
	h.elsewhere = r.MainDir != ""
	if !safefs.Plain.Stat(string(h.store)).Exists() {
		return h, nil
	}
	if err := monitor.ReclaimCopies(places, r.ProjectKey); err != nil {
		return nil, err
	}
	notes, running := monitor.Recover(h.store)
	h.Notes = notes
	h.inUse = running > 0
	h.running = r.State == record.Running || monitor.Running(h.store, r.ID)
	if !r.Review {
		h.inCopies = true
		return h, nil
	}
	h.layerID = h.store.LayerOf(r.ID)
	h.running = h.running || monitor.RunningIn(h.store, h.layerID) != ""
	overlay, err := layer.OpenOverlay(h.store, h.layerID)
	switch {
	case err == nil:
		h.layer, h.overlay, h.hasLayer = overlay, overlay, true
	case !safefs.Missing(err) || h.store.HoldsFiles(h.layerID):
		h.unopened, h.hasLayer = err, true
	}
	return h, nil
}

// Close releases the layer.
func (h *Held) Close() error {
	defer h.writes.Close() // harmless if it is nil or closed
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

// unlockCopies comes before any output, which a pager can block. Running sandboxes need the lock to hide a new secret.
// Nothing can be applied afterwards.
func (h *Held) unlockCopies() error {
	if !h.inCopies {
		return nil
	}
	return h.Close()
}

func (h *Held) read() error {
	h.isRead = true
	return h.damageError(h.lockAndList())
}

func (h *Held) lockAndList() (err error) {
	if h.inCopies {
		return h.readCopies()
	}
	if h.overlay == nil {
		return h.unopened
	}
	err = h.overlay.Lock()
	if !safefs.Plain.Stat(h.store.LayerDir(h.layerID)).Exists() { // another command has applied or discarded it
		err = h.Close()
		h.layer, h.overlay, h.hasLayer = nil, nil, false
		return err
	}
	if err := cmp.Or(err, h.overlay.Damage()); err != nil {
		return err
	}
	decoded, err := rules.Decode(h.overlay.About(monitor.RulesKey))
	if err != nil {
		return fmt.Errorf("the rules in its layer are damaged: %w", err)
	}
	h.rules = decoded
	h.moveRules()
	err = h.list()
	h.Notes = append(h.Notes, h.overlay.Notes...)
	return err
}

// readCopies fails for damaged copies only if they list nothing, so that the changes of later runs can be applied.
func (h *Held) readCopies() error {
	copies, err := layer.OpenCopies(h.store)
	if err != nil {
		return err
	}
	h.layer = copies
	if err := h.list(); err != nil || copies.Damage() == nil {
		return err
	}
	if len(h.Items) == 0 {
		return copies.Damage()
	}
	const incomplete = "%v, so earlier changes may be missing here; their files are in %s"
	h.Notes = append(h.Notes, fmt.Sprintf(incomplete, copies.Damage(), text.Line(h.store.CopiesDir())))
	return nil
}

// damageError says where the files are that err keeps sbx from listing.
func (h *Held) damageError(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) { // a merge needs room
		return fail.New(fail.Failed, "cannot compare the changes of %s: %s", h.id, text.Line(err.Error())).
			WithHint("nothing is lost: free some space, then run the same command again")
	}
	dir := h.store.LayerDir(h.layerID)
	if h.inCopies {
		dir = h.store.CopiesDir()
	}
	const format = "cannot read the changes of %s: %s\n  the held files are in %s"
	return fail.New(fail.Failed, format, h.id, text.Line(err.Error()), text.Line(dir)).
		WithHint("copy what you need from there; `sbxctl discard %s` moves it all to the trash", h.id)
}

func (h *Held) list() error {
	changes, err := h.layer.Changes()
	if h.overlay != nil {
		discarded, unreadable := h.overlay.DiscardedPaths()
		_, changes = layer.Split(changes, discarded)
		err = errors.Join(err, unreadable)
	}
	h.Items, h.listed = make([]Item, len(changes)), len(changes)
	h.armedDirs = map[string]bool{}
	for i, change := range changes {
		h.Items[i] = h.classify(change)
	}
	return err
}

// mustHaveEnded fails while a layer is in use, because overlayfs does not support changes underneath it.
func (h *Held) mustHaveEnded(verb string) error {
	action := verb + " the changes of " + h.id
	if h.overlay != nil {
		if err := monitor.MustBeUnused(h.store, h.overlay, action); err != nil {
			return err
		}
	}
	if !h.hasLayer || !h.running {
		return nil
	}
	return fail.New(fail.Failed, "cannot %s while it runs", action).WithHint("stop it first: sbxctl stop %s", h.id)
}
