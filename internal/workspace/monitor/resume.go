package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"sbx/internal/model/fail"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// backendKey is the key under which a layer stores the backend of its runs.
const backendKey = "backend"

// RunningIn returns the run that is going in a layer, or "".
func RunningIn(store layer.Store, name string) string {
	runs := store.RunsIn(name)
	if i := slices.IndexFunc(runs, func(id string) bool { return Running(store, id) }); i >= 0 {
		return runs[i]
	}
	return ""
}

// MustBeUnused fails if a run is going or starting in a layer. While the caller holds the layer's lock, none can start.
// action follows "cannot" in the error.
func MustBeUnused(store layer.Store, overlay *layer.Overlay, action string) error {
	if err := overlay.RevokeClaims(); errors.Is(err, layer.ErrClaimed) {
		return fail.New(fail.Failed, "cannot %s: %v", action, err).WithHint("`sbxctl list` shows it once it runs")
	} else if err != nil {
		return fmt.Errorf("cannot %s: %w", action, err)
	}
	if id := RunningIn(store, overlay.ID); id != "" {
		return fail.New(fail.Failed, "cannot %s while it runs", action).WithHint("stop it first: sbxctl stop %s", id)
	}
	return nil
}

// openToResume locks the layer in which a run is to continue. It comes before the run's snapshot, which is only of use
// if no apply writes to the project meanwhile.
func openToResume(store layer.Store, name, dir, backend string) (*layer.Overlay, error) {
	overlay, err := layer.OpenOverlay(store, name)
	if err == nil {
		if err = overlay.LockSoon(); err == nil {
			err = checkResumable(store, overlay, dir, backend)
		}
		if err == nil {
			return overlay, nil
		}
		_ = overlay.Close()
	}
	switch {
	case !safefs.Plain.Stat(store.LayerDir(name)).Exists():
		return nil, fail.New(fail.NotFound, "%s has no layer to resume: its changes have been applied or discarded, "+
			"or it made none", name).WithHint("start a new run with --review")
	case errors.Is(err, layer.ErrLocked):
		return nil, fail.New(fail.Failed, "cannot resume %s: %v", name, err).
			WithHint("let that finish, or quit the pager of `sbxctl diff`")
	case fail.From(err).Hint == "":
		return nil, fail.New(fail.Failed, "cannot resume %s: %s", name, text.Line(err.Error())).
			WithHint("`sbxctl diff %s` says where the held files are", name)
	}
	return nil, err
}

func checkResumable(store layer.Store, overlay *layer.Overlay, dir, backend string) error {
	if err := cmp.Or(overlay.Damage(), MustBeUnused(store, overlay, "resume "+overlay.ID)); err != nil {
		return err
	}
	if had := overlay.About(backendKey); had != "" && had != backend {
		return OtherBackendError(overlay.ID, had)
	}
	if overlay.Dir() != dir {
		if _, err := overlay.Follow(dir); err != nil {
			return err
		}
	}
	if overlay.Dir() != dir {
		const format = "%s ran in %s, and not in %s"
		return fail.New(fail.Failed, format, overlay.ID, text.Line(overlay.Dir()), text.Line(dir)).
			WithHint("leave out --dir and --worktree, or move the folder back")
	}
	if displaced := overlay.Displaced(); len(displaced) > 0 {
		return fail.New(fail.NotFound, "%s is no longer the folder that %s had", text.Line(displaced[0]), overlay.ID).
			WithHint("move that folder back, or take the changes from `sbxctl diff %s`", overlay.ID)
	}
	return nil
}

// OtherBackendError refuses to resume a run of another backend.
func OtherBackendError(id, backend string) error {
	return fail.New(fail.Failed, "%s ran on the %s backend", id, backend).WithHint("add --backend %s", backend)
}

// resumeLayer is addLayer for a run that continues in a layer.
func (p *project) resumeLayer(overlay *layer.Overlay, options Options) error {
	found := p.rules.Found
	next := layer.Resumption{ID: p.plan.ID, Began: found.Began, GitDirs: found.GitDirs, Handover: options.OverBus}
	if err := overlay.Resume(next); err != nil {
		return fmt.Errorf("cannot resume %s: %w", overlay.ID, err)
	}
	if err := p.mountLayer(overlay); err != nil {
		return errors.Join(err, overlay.Save()) // the table must name each folder that has been made
	}
	for i, m := range p.plan.Mounts { // a secret whose folder the layer removes needs no cover
		p.plan.Mounts[i].Needed = m.Needed && overlay.View(m.Target) != ""
	}
	if earlier, err := rules.Decode(overlay.About(RulesKey)); err == nil {
		overlay.Describe(RulesKey, earlier.Moved(overlay.Since(earlier.Dir)).Encode())
	}
	overlay.Describe(RulesKey, p.rulesAfter(overlay.About(RulesKey)))
	overlay.Describe(backendKey, options.Backend)
	return overlay.Save()
}

// redeem takes over the layer of a resumed run, which has just been marked as running.
func (r *run) redeem() error {
	name := r.rules.Found.Resumes
	if name == "" {
		return nil
	}
	if err := r.store.Redeem(name, r.plan.ID); err != nil {
		return fail.New(fail.Failed, "cannot resume %s: another command has used its layer meanwhile", name).
			WithHint("see `sbxctl diff %s`, and start again", name)
	}
	overlay, err := layer.OpenOverlay(r.store, name)
	if err != nil {
		return err
	}
	for path, index := range r.indexes {
		if safefs.Plain.Stat(overlay.Upper(path)).Exists() { // then it is not based on the present one
			_ = index.Close()
			delete(r.indexes, path)
		}
	}
	return nil
}
