package planner

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
	"sbx/internal/workspace/worktree"
	"sbx/policies"
)

// checkoutSettings are git's settings that say how a file is written, and name no program.
var checkoutSettings = []string{"core.autocrlf", "core.eol", "core.symlinks", "core.filemode", "core.ignorecase"}

// filterWrapper checks out again the files of a new worktree that have a filter. No filter may run on the host.
// It waits for the clock of file times, so that whatever the command writes is newer than the mark.
const filterWrapper = `(cd "$1" && eval "set -- $2" && for filter; do
  files() { git ls-files -z -- ":(attr:filter=$filter)"; }
  again() { files | xargs -0r rm -f -- && files | git "$@" checkout-index -u -z --stdin; }
  [ -n "$(files | tr -d '\0')" ] || continue
  again || {
    again -c "filter.$filter.smudge=" -c "filter.$filter.process=" -c "filter.$filter.required=false"
    echo "sbx: the filter $filter failed, so its files in the new worktree are as git stores them"
  }
  touch "$(git rev-parse --git-dir)/` + worktree.FilteredMark + `"; sleep 0.02
done) < /dev/null >&2
shift 2
exec "$@"`

var worktreeOrigin = plan.Origin{File: "--worktree"}

// beginInWorktree is begin for --worktree.
func (l *Located) beginInWorktree(req Request) (b *builder, err error) {
	if err = l.useWorktree(req); err == nil {
		b, err = l.begin(req)
	}
	if err != nil {
		l.abandonWorktree()
	}
	return b, err
}

func (l *Located) abandonWorktree() { worktree.Abandon(l.store(), l.id, l.tree) }

// useWorktree moves the project to the worktree of a branch, and makes that if there is none.
func (l *Located) useWorktree(req Request) error {
	if req.Dir != "" {
		return fail.New(fail.Failed, "a run has either --dir or --worktree").WithHint("leave out one of them")
	}
	l.comeHome()
	if err := l.checkDir(); err != nil {
		return err
	}
	repo, own := l.repositoryOf(l.Defined)
	if repo.common == "" {
		return fail.New(fail.Failed, "--worktree needs a git repository, and sbx knows of none for %s", text.Line(own)).
			WithHint("run `%s` and make a first commit, or use --dir", text.Shell("git", "init", own))
	}
	top, err := l.chooseWorktree(repo, req.Worktree)
	if err != nil {
		return err
	}
	l.ownRepo = repo
	l.settle(l.Defined.In(top+strings.TrimPrefix(own, repo.top), top))
	l.Defined.Origin = worktreeOrigin
	b, err := l.begin(req) // so that the ceilings have their say before anything is made
	if err != nil {
		return err
	}
	b.repo = repo
	if err := b.openWorktree(top); err != nil {
		return fmt.Errorf("cannot use a worktree for the branch %s: %w", text.Line(req.Worktree), err)
	}
	l.remarks = worktree.Tidy(l.store())
	clear(l.host.seen)
	l.settle(l.Defined)
	return nil
}

func (l *Located) store() layer.Store { return layer.StoreOf(l.Catalog.Places(), l.Project.Key) }

// chooseWorktree returns the folder of the worktree that has the branch, or else where sbx puts that.
func (l *Located) chooseWorktree(repo repository, branch string) (string, error) {
	name, err := worktree.Name(branch)
	if err != nil {
		return "", err
	}
	checkouts := git.Checkouts(safefs.Plain, repo.common)
	for _, gitDir := range slices.Sorted(maps.Keys(checkouts)) {
		top := checkouts[gitDir]
		isBare := func() bool {
			config, err := git.ReadConfig(safefs.Plain, repo.common+"/config")
			return gitDir == repo.common && err == nil && isGitTrue(config.Get("core", "bare"))
		}
		switch {
		case git.CurrentBranch(gitDir) != branch || isBare():
		case top == repo.top || gitDir == repo.common:
			return "", fail.New(fail.Failed, "the branch %s is checked out in %s", text.Line(branch), text.Line(top)).
				WithHint("name another branch, or start without --worktree")
		default:
			return top, nil
		}
	}
	folder, err := l.host.resolveGrant(worktree.Folder(repo.top))
	return filepath.Join(folder.real, name), err
}

// openWorktree makes the worktree or checks the one that is there, and claims it for the run.
func (b *builder) openWorktree(top string) error {
	place, err := worktree.Open(b.store(), top)
	if err != nil {
		return err
	}
	defer place.Close()
	if safefs.Plain.Stat(top).Exists() {
		err = b.checkWorktree(top)
	} else {
		err = b.createWorktree(place)
	}
	if err != nil {
		return err
	}
	b.tree = &plan.Worktree{Top: top, GitDir: git.LinkedDir(top), Checkout: b.repo.top}
	b.host.history.addFact(fact{factWorktree, top, b.repo.common})
	if b.req.DryRun { // a ceiling's trial, whose claim nobody would end
		return nil
	}
	if b.removable, err = place.Claim(b.id); err != nil {
		return err
	}
	// A sandbox can have committed any symlink, also in place of a project that is only a subfolder of the worktree.
	var written []string
	if b.Defined.Dir != top {
		written = []string{top}
	}
	if err := b.record(written); err != nil {
		return err
	}
	history, err := readHistory(b.Catalog.Places())
	if err == nil {
		b.host.history = history
	}
	return err
}

func (b *builder) checkWorktree(top string) error {
	branch, madeFor := b.req.Worktree, worktree.MadeFor(b.store(), top)
	switch {
	case !isWorktreeOf(top, b.repo):
		return fail.New(fail.Failed, "%s is there already, and is no worktree of the repository", text.Line(top)).
			WithHint("move it away, or name another branch")
	case madeFor != branch && git.CurrentBranch(git.LinkedDir(top)) != branch:
		return fail.New(fail.Failed, "%s is the worktree of another branch", text.Line(top)).
			WithHint("name another branch, or start with `--dir %s` to work there", text.Typed(b.dir.real))
	case madeFor != "" || filepath.Dir(top) == b.Project.Main+"/"+rules.Worktrees:
		return nil
	}
	var err error
	if b.host.history, err = readHistory(b.Catalog.Places()); err != nil { // another start may have just vouched for it
		return err
	}
	if !b.vouchesFor(top, b.repo) {
		return fail.New(fail.Failed, "a sandbox could have made %s look like its worktree", text.Line(top)).
			WithHint("if it is one, start once with `--dir %s` in place of --worktree", text.Typed(b.dir.real))
	}
	return nil
}

func (b *builder) createWorktree(place *worktree.Place) error {
	repo, folder := b.repo, filepath.Dir(place.Top)
	// Only sbx chooses where a folder is made. What git has noted may be a sandbox's.
	name, _ := worktree.Name(b.req.Worktree)
	noted := slices.Contains(slices.Collect(maps.Values(git.Checkouts(safefs.Plain, repo.common))), place.Top)
	if noted || place.Top != b.host.find(worktree.Folder(repo.top)).real+"/"+name {
		return fail.New(fail.Failed, "git has it in %s, which is gone", text.Line(place.Top)).
			WithHint("run `%s`", text.Shell("git", "-C", repo.top, "worktree", "prune"))
	}
	for _, dir := range []string{folder, repo.common} {
		if err := b.checkSource(plan.Write, resolved{real: dir, mode: dirOrFile}, worktreeOrigin); err != nil {
			return err
		}
	}
	settings := slices.Concat((&gitConfigReader{builder: b}).readUsers(), b.readOwnGitConfig())
	order := worktree.Order{
		Checkout: repo.top, GitDir: repo.gitDir, Common: repo.common, Branch: b.req.Worktree,
		DefaultRemote: lastGitValue(settings, "checkout.defaultremote"),
		Readable:      b.readsOnly, Exposed: b.host.history.everWritable(folder),
	}
	var filters []string
	for _, v := range settings {
		switch key := v.Pattern(); {
		case slices.Contains(checkoutSettings, key):
			order.Settings = append(order.Settings, key+"="+v.Value)
		case key == "remote.*.fetch":
			order.Remotes = append(order.Remotes, v.Subsection)
		case key == "filter.*.smudge" || key == "filter.*.process":
			filters = append(filters, v.Subsection)
		}
	}
	b.filters = slices.Compact(slices.Sorted(slices.Values(filters)))
	b.created = true
	return place.Create(order)
}

// readsOnly reports whether the policy gives all of a folder to read, in which no sandbox can have put a symlink.
func (b *builder) readsOnly(dir string) bool {
	f := b.host.find(dir)
	holds := func(path policies.Text) bool {
		granted := b.host.find(path.Value)
		return granted.exists && plan.Under(f.real, granted.real)
	}
	overlaps := func(path string) bool {
		hidden, _ := b.host.walk(path) // after an error, that is the folder in the way
		return plan.Under(f.real, hidden.real) || plan.Under(hidden.real, f.real)
	}
	hides := func(pattern policies.Text) bool {
		if !filepath.IsAbs(pattern.Value) {
			return false
		}
		matches, obstacles := b.matches(pattern)
		return slices.ContainsFunc(slices.AppendSeq(matches, maps.Keys(obstacles)), overlaps)
	}
	return f.isDir() && !b.host.attackerControlled(f) && !b.host.sandboxWritable(f.real) && b.mayShow(f) &&
		slices.ContainsFunc(b.policy.Filesystem.Read, holds) &&
		!slices.ContainsFunc(slices.Concat(b.policy.Filesystem.Hide, b.policy.AlwaysHide), hides)
}

// noteProtectedInBranch names the protected files that a new worktree has in other versions than the user's checkout. A
// sandbox can commit one without writing it, and then no run has flagged it.
func (b *builder) noteProtectedInBranch() error {
	if !b.created {
		return nil
	}
	guard := b.plan.Guard
	guard.Found.Roots = []string{b.tree.Top, b.dir.real}
	inWorktree := rules.New(b.dir.real, guard)
	var paths []string
	for _, name := range worktree.Differences(b.ownRepo.gitDir, b.tree.GitDir) {
		if path := b.tree.Top + "/" + name; inWorktree.Protected(path).Level != rules.None {
			paths = append(paths, path)
		}
	}
	if len(paths) > 0 {
		b.note("the branch %s has its own versions of files that your tools run automatically: %s\n"+
			"hint: read them before you open %s in an editor or a shell",
			text.Line(b.req.Worktree), inWorktree.Names(paths), text.Line(b.tree.Top))
	}
	return nil
}

// planWorktree lets the supervisor remove a worktree that sbx has made.
func (b *builder) planWorktree() error {
	b.plan.Worktree = b.tree
	if b.removable && !b.plan.Review {
		b.plan.Guard.Writable = append(b.plan.Guard.Writable, filepath.Dir(b.tree.Top))
	}
	return nil
}

// withFilters wraps a command in filterWrapper if necessary.
func (b *builder) withFilters(args []string) []string {
	if len(b.filters) == 0 {
		return args
	}
	return append([]string{"/bin/sh", "-c", filterWrapper, "sbx", b.tree.Top, text.Shell(b.filters...)}, args...)
}
