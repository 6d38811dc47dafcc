package changes

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"sbx/internal/host/paths"
	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/record"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/monitor"
	"sbx/internal/workspace/owners"
	"sbx/internal/workspace/patch"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/snapshot"
)

// Run is what has changed since a run began: until its end or, without a snapshot of that, until now.
type Run struct {
	// Running is true while the sandbox is. Unfinished says that it has ended without a last snapshot.
	Running, Unfinished bool

	state layer.Store
	store *snapshot.Store
	hold  *os.File
	run   *snapshot.Run
	rules *rules.Rules
	end   snapshot.Snapshot
	// delta has the run's own changes, and others those that other worktrees may have made.
	delta  snapshot.Delta
	others others
	// commons lists the repositories in which either has changed something.
	commons []string
	// gaps lists those that are new or have changed.
	gaps         []snapshot.Gap
	secretInodes func() map[uint64]bool
	// filled lists the paths at which end has the present state, because only a job could read them.
	filled []string
}

// Open compares the snapshots of a run that was not under --review. It must be closed.
func Open(places paths.User, r record.Record) (*Run, error) {
	state := layer.StoreOf(places, r.ProjectKey)
	running := r.State == record.Running || monitor.Running(state, r.ID)
	opened, err := open(state, r.ID)
	if safefs.Missing(err) {
		return nil, fail.New(fail.NotFound, "there is no snapshot of %s", r.ID).
			WithHint("it ran without snapshots, or they have expired")
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the snapshots of %s: %w", r.ID, err)
	}
	if !opened.end.Exists() {
		opened.Running, opened.Unfinished = running, !running
		opened.end, err = opened.store.Peek(opened.run)
	} else if owners.InJob() {
		opened.end, opened.filled, err = opened.store.Complete(opened.run)
	}
	if err == nil {
		err = opened.compare()
	}
	if err != nil {
		opened.Close()
		return nil, fmt.Errorf("cannot compare the snapshots of %s: %w", r.ID, err)
	}
	return opened, nil
}

func open(state layer.Store, id string) (r *Run, err error) {
	store := snapshot.Open(string(state))
	r = &Run{state: state, store: store}
	if r.run, err = store.Run(id); err != nil {
		return nil, err
	}
	if r.rules, err = rules.Decode(r.run.Rules); err != nil {
		return nil, err
	}
	r.end, r.secretInodes = r.run.End, sync.OnceValue(r.findSecretInodes)
	r.hold, err = store.Hold()
	return r, err
}

func (r *Run) compare() (err error) {
	r.delta, r.gaps, err = r.store.Compare(r.run.Start, r.end)
	if err == nil {
		r.dropJobFiles()
		r.setOthersApart()
	}
	return err
}

// Close lets the run's snapshots expire again.
func (r *Run) Close() { _ = r.hold.Close() }

// Dir is the project's directory.
func (r *Run) Dir() string { return r.run.Dir }

// Has reports whether anything has changed at or below a path.
func (r *Run) Has(path string) bool {
	delta := r.withNamed([]string{path})
	return slices.ContainsFunc(delta.Changes, func(c snapshot.Change) bool { return plan.Under(c.Path, path) }) ||
		slices.ContainsFunc(r.gaps, func(g snapshot.Gap) bool { return plan.Under(g.Path, path) }) ||
		slices.ContainsFunc(delta.Refs, func(c snapshot.RefChange) bool { return plan.Under(refPath(c), path) })
}

// List describes the changes, and all that the snapshots do not cover.
func (r *Run) List() (List, error) {
	list := r.changed()
	list.Elsewhere = r.elsewhere(nil)
	gaps, err := r.store.Gaps(r.run.Start)
	list.NotCovered = describeGaps(r.rules, append(slices.Clone(r.gaps), gaps...))
	return list, err
}

func (r *Run) changed() List {
	list := List{Files: []File{}, Refs: r.describeRefs(r.delta.Refs), NotCovered: describeGaps(r.rules, r.gaps)}
	for _, c := range listed(r.rules, r.delta.Changes) {
		list.Files = append(list.Files, describeFile(r.rules, c))
	}
	return list
}

// WritePatch writes the changes, those to protected paths first.
func (r *Run) WritePatch(w io.Writer, display patch.Display) error {
	p := patch.NewWriter(w, display, r.run.Dir)
	for _, c := range listed(r.rules, r.delta.Changes) {
		if isProtected(r.rules, c) {
			p.Comment("PROTECTED: %s: your tools run it automatically", text.Line(r.rules.Rel(c.Path)))
		}
		r.writeChange(p, c)
		if err := p.Err(); err != nil {
			return err
		}
	}
	for _, ref := range r.describeRefs(r.delta.Refs) {
		p.Comment("git: %s", ref)
	}
	for _, gap := range describeGaps(r.rules, r.gaps) {
		p.Comment("not covered: %s", gap)
	}
	return p.Flush()
}

func (r *Run) writeChange(p *patch.Writer, c snapshot.Change) {
	p.Change(c.Path, c.Before.Stat(), c.After.Stat(), func() (old, next patch.Content, err error) {
		if r.isSecret(c) {
			return old, next, errors.New("it is hidden from the sandbox")
		}
		old, err = r.content(c.Before)
		if err == nil && !r.run.End.Exists() {
			next, err = patch.Read(safefs.Plain, c.Path, c.After.Stat())
		} else if err == nil {
			next, err = r.content(c.After)
		}
		return old, next, err
	})
}

// isSecret reports whether a change is to a hidden file, under any name. A patch is easily saved in the project, or
// given to the agent.
func (r *Run) isSecret(c snapshot.Change) bool {
	return plan.UnderAny(c.Path, r.rules.Found.Hidden) || c.After.HasContent() && r.secretInodes()[c.After.Inode]
}

func (r *Run) findSecretInodes() map[uint64]bool {
	inodes := map[uint64]bool{}
	for _, c := range r.delta.Changes {
		if c.Before.HasContent() && plan.UnderAny(c.Path, r.rules.Found.Hidden) {
			inodes[c.Before.Inode] = true
		}
	}
	return inodes
}

func (r *Run) content(e snapshot.Entry) (patch.Content, error) {
	if !e.HasContent() {
		return patch.Content{}, nil
	} else if e.Size > patch.MaxSize {
		return patch.Content{}, syscall.EFBIG
	}
	data, err := r.store.Read(e.File)
	return patch.Content{Mode: patch.Mode(e.Mode), Data: data}, err
}

// Finish takes the last snapshot of a run, and removes old ones. It returns nil if the run has no changes to count.
func Finish(p *plan.Plan) (counted *record.Changes, err error) {
	state := layer.Store(p.Guard.Found.Store)
	if state == "" {
		return nil, nil
	}
	if p.Snapshot && !p.Review {
		if counted, err = finish(state, p.ID); err != nil {
			err = fmt.Errorf("cannot record what the run has changed: %w", err)
		}
	}
	return counted, errors.Join(err, snapshot.Open(string(state)).ExpireIfDue(monitor.NeedsSnapshot(state)))
}

func finish(state layer.Store, id string) (*record.Changes, error) {
	r, err := open(state, id)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if err := r.store.Finish(r.run); err != nil {
		return nil, err
	}
	r.end = r.run.End
	if err := r.compare(); err != nil {
		return nil, err
	}
	return r.changed().Count(), nil
}
