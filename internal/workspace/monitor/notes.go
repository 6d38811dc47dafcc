package monitor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/safefs"
)

// maxProblems bounds the errors that are kept for the end of a run.
const maxProblems = 8

// report collects what to tell the user.
type report struct {
	// flagged holds the protected paths that the sandbox has changed.
	flagged map[string]bool
	// held and staged hold those that are kept from the host, and those that are not because git has them. The value
	// is true if the user may have made the change instead.
	held, staged map[string]bool
	// doubts holds older files that have come into use in a repository, and unchecked those that a crash left.
	doubts, unchecked map[string]bool
	// keptOpen holds those that the host may have written for the sandbox.
	keptOpen map[string]bool
	// hidden holds the secrets that appeared during the run.
	hidden map[string]bool
	// conflicts holds those that are in the project because they have a merge conflict.
	conflicts map[string]bool
	// failed holds the paths that could not be set aside or restored.
	failed map[string]bool
	// stuck holds those of them that are still in place because a container owns their folder, and shut the folders
	// that could not be checked for that reason.
	stuck, shut map[string]bool
	// shelved holds the sandboxes' versions that have been replaced, and replaced the user's. aside holds what has
	// been set aside but cannot be held, such as a hidden file.
	shelved, replaced, aside layer.Shelves

	notes    []string
	problems []string
}

func newReport() report {
	return report{
		flagged: map[string]bool{}, held: map[string]bool{}, staged: map[string]bool{},
		doubts: map[string]bool{}, unchecked: map[string]bool{}, hidden: map[string]bool{}, failed: map[string]bool{},
		shelved: layer.Shelves{}, replaced: layer.Shelves{}, aside: layer.Shelves{}, conflicts: map[string]bool{},
		stuck: map[string]bool{}, shut: map[string]bool{}, keptOpen: map[string]bool{},
	}
}

func (r *report) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) && len(r.notes) < maxProblems {
		r.notes = append(r.notes, note)
	}
}

// problem keeps an error that does not open the boundary.
func (r *report) problem(err error) {
	if err != nil && len(r.problems) < maxProblems && !slices.Contains(r.problems, err.Error()) {
		r.problems = append(r.problems, err.Error())
	}
}

// flag tells the user at once that the sandbox has changed a protected path.
func (p *project) flag(path string) {
	if !p.report.flagged[path] {
		p.report.flagged[path] = true
		p.onFlag(path)
	}
}

// closed is the error for a path that sbx cannot inspect, but that a sandbox could open with chmod.
func closed(path string) error {
	return fail.New(fail.Failed, "cannot inspect %s to protect or hide it", text.Line(path)).
		WithHint("run chmod u+rx on it and on the folders above it")
}

func (p *project) cannotCover(m plan.Mount, pattern string, err error) error {
	verb, remedy := "protect", "unprotect"
	if m.Origin == originHide {
		verb, remedy = "hide", "reveal"
	}
	failure := fail.New(fail.Failed, "cannot %s %s: %v", verb, text.Line(p.rules.Rel(m.Target)), err)
	if errors.Is(err, plan.ErrTooManyCovers) && pattern != "" {
		failure.Cause += fmt.Sprintf("\n  the pattern %q asks for it", pattern)
		failure.Hint = fmt.Sprintf("name the folders that hold these files instead, with `filesystem { %s = [...] }`, "+
			"or exempt those that need no cover, with `filesystem { %s = [...] }`", verb, remedy)
	}
	return failure
}

func (p *project) cannotRecord(path string, err error) error {
	return fail.New(fail.Failed, "cannot keep your version of %s: %v", text.Line(p.rules.Rel(path)), err).
		WithHint("make room in %s, and make sure that you can read the file", text.Line(string(p.store)))
}

func (p *project) hiddenNote(paths []string, remark string) string {
	command := text.Shell("sbxctl", "allow", p.plan.Project.Name, "--reveal") + " " + text.Typed(p.rules.Rel(paths[0]))
	return fmt.Sprintf("hid %s%s\nhint: to let the sandbox read one: %s", p.rules.Names(paths), remark, command)
}

// startNotes names each hidden path at the first start that hides it.
func (p *project) startNotes() []string {
	notes := append(p.commonNotes(), p.shutNotes()...)
	if len(p.secrets.hidden) == 0 || p.phase == dryRun {
		return notes
	}
	file := p.store.Path("announced")
	told, _ := safefs.LoadTable(file) // if it is lost, the user hears it again
	var news, tracked []string
	placeholders := false
	for _, path := range sortedKeys(p.secrets.hidden) {
		if s := p.secrets.hidden[path]; told[path] == "" && !p.secrets.shut[path] {
			news = append(news, path)
			told[path] = "1"
			placeholders = placeholders || s.level == rules.Default && !s.tracked
			if s.tracked {
				tracked = append(tracked, path)
			}
		}
	}
	if len(news) == 0 {
		return notes
	}
	_ = told.Save(file)
	remark := ""
	if len(tracked) > 0 {
		remark = "; for " + p.rules.Names(tracked) + " the sandbox sees what git has"
	} else if placeholders {
		remark = "; the sandbox sees placeholders for the values"
	}
	return append(notes, p.hiddenNote(news, remark))
}

func (p *project) commonNotes() []string {
	notes := slices.Clone(p.report.notes)
	saved := func(shelves layer.Shelves, format string) {
		if len(shelves) > 0 {
			notes = append(notes, fmt.Sprintf(format, p.rules.Names(sortedKeys(shelves)), shelves.Where()))
		}
	}
	saved(p.report.shelved, "a newer version of %s has replaced the one that was held, which is saved %s")
	saved(p.report.replaced, "your uncommitted version of %s was replaced during the run, and is saved %s")
	saved(p.report.aside, "set aside a new version of %s, which your tools use automatically; it is saved %s")
	if paths := sortedKeys(p.report.aside); len(paths) > 0 {
		notes[len(notes)-1] += fmt.Sprintf("\nhint: if you wrote it, this puts it back: `install -D -m 600 %s %s`",
			text.Typed(p.report.aside[paths[0]]), text.Typed(paths[0]))
	}
	if len(p.report.problems) > 0 {
		lines := strings.ReplaceAll(text.Block(strings.Join(p.report.problems, "\n")), "\n", "\n  ")
		notes = append(notes, "cannot finish checking the project: "+lines)
	}
	return notes
}

// endNotes says what became of the sandbox's changes.
func (p *project) endNotes() []string {
	r := &p.report
	// The start has already said which index cannot be read.
	r.notes = slices.DeleteFunc(r.notes, func(note string) bool { return strings.HasPrefix(note, unreadableIndex) })
	notes := append(p.commonNotes(), p.containerNotes()...)
	gone := func(path string) bool { return p.secrets.hidden[path] == nil || r.aside[path] != "" }
	if hidden := slices.DeleteFunc(sortedKeys(r.hidden), gone); len(hidden) > 0 {
		notes = append(notes, p.hiddenNote(hidden, ", which appeared or changed during the run"))
	}
	add := func(set map[string]bool, value bool, format string) {
		paths := slices.DeleteFunc(sortedKeys(set), func(path string) bool { return set[path] != value })
		if len(paths) > 0 {
			notes = append(notes, fmt.Sprintf(format, p.rules.Names(paths)))
		}
	}
	add(r.unchecked, true, "%s changed during or after a run that was killed, and was left in place\n"+
		"hint: if you did not change it, read it before your tools run it")
	add(r.doubts, true, "%s can make git run programs; it or its repository changed during the run, but it may be "+
		"yours and was left in place\nhint: if you did not write it, read it before you run git there")
	add(r.keptOpen, true, "%s was left in place, but may have the sandbox's text: a program outside "+
		"seems to have had it open when the sandbox named it\n"+
		"hint: if you did not write it, read it before your tools run it")
	add(r.conflicts, true, "%s may have the sandbox's changes, because of a merge conflict\n"+
		"hint: your tools run such files automatically, so read them as you resolve it")
	add(r.staged, false, "the sandbox's changes to %s are in your project, because they are staged or committed")
	add(r.staged, true, "changes to %s during the run are in your project, because they are staged or committed")
	if len(r.staged) > 0 {
		notes[len(notes)-1] += "\nhint: your tools run such files automatically, so read the changes in git"
	}
	add(r.held, true, "held back changes to %s, because your tools run such files automatically, "+
		"and sbx cannot tell whether you or the sandbox made them")
	add(r.held, false, "held back changes to %s, because your tools run such files automatically")
	if held := sortedKeys(r.held); len(held) > 0 {
		const hint = "\nhint: `sbxctl diff %[1]s` shows the changes, `sbxctl apply %[1]s %[2]s` applies one, " +
			"`sbxctl discard %[1]s` discards all"
		name := p.rules.Rel(held[0])
		if strings.HasPrefix(name, "-") {
			name = held[0]
		}
		notes[len(notes)-1] += fmt.Sprintf(hint, p.plan.ID, text.Typed(name))
	}
	return notes
}
