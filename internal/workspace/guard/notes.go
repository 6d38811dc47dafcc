package guard

import (
	"fmt"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
)

// maxNamed keeps a note to a few lines.
const maxNamed = 8

// Names formats paths for a message.
func (r *Rules) Names(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		names = append(names, text.Line(r.Rel(path)))
	}
	if len(paths) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// HiddenNote returns a note that lists hidden paths, followed by a remark and a hint on how to reveal one.
func (r *Rules) HiddenNote(paths []string, remark string) string {
	const hint = "hint: to let the sandbox read one, add `filesystem { reveal = [%q] }` to the project's policy"
	return fmt.Sprintf("hid %s%s\n"+hint, r.Names(paths), remark, r.Rel(paths[0]))
}

// report returns the notes about protected paths for the end of a run.
func (s *checker) report(changes []layer.Change) (notes []string) {
	var held []string
	for i, change := range changes {
		leaf := i+1 == len(changes) || !strings.HasPrefix(changes[i+1].Path, change.Path+"/")
		if leaf && !plan.UnderAny(change.Path, s.moved) {
			held = append(held, change.Path)
		}
	}
	note := func(paths []string, format string) {
		if len(paths) > 0 {
			notes = append(notes, fmt.Sprintf(format, s.rules.Names(paths)))
		}
	}
	note(s.doubts, "%s can make git run programs; it is older than this run and was left in place, "+
		"but its repository changed\nhint: if you did not write it, read it before you run git there")
	note(s.renamed, "could not move a file out of your project, so renamed it to keep your tools from running it: %s")
	note(s.shelved, "an earlier version that was held back is now at %s")
	note(s.moved, "moved aside %s, because your tools would run such new files automatically")
	note(held, "held back changes to %s, because your tools run such files automatically")
	if all := slices.Concat(s.moved, held); len(all) > 0 {
		const hint = "\nhint: `sbxctl diff %[1]s` shows the changes, `sbxctl apply %[1]s %[2]s` applies one, " +
			"`sbxctl discard %[1]s` discards all"
		notes[len(notes)-1] += fmt.Sprintf(hint, s.id, text.Line(text.Shell(s.rules.Rel(all[0]))))
	}
	return notes
}
