package guard

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/layer"
)

// mostNamed keeps a note to a few lines.
const mostNamed = 8

// Names lists paths for a note.
func (r *Rules) Names(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), mostNamed)] {
		names = append(names, text.Line(r.Rel(path)))
	}
	if len(paths) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-mostNamed)
	}
	return strings.Join(names, ", ")
}

// HiddenNote names hidden paths before a remark, and says how to reveal one.
func (r *Rules) HiddenNote(paths []string, remark string) string {
	return fmt.Sprintf("hid %s%s\nhint: to show one to the sandbox, put `filesystem { reveal = [%s] }` into the project's policy",
		r.Names(paths), remark, strconv.Quote(r.Rel(paths[0])))
}

// report is the end of a run's notes on protected paths.
func (s *sweeper) report(changes []layer.Change) (notes []string) {
	var held []string
	for i, change := range changes {
		leaf := i+1 == len(changes) || !strings.HasPrefix(changes[i+1].Path, change.Path+"/")
		if leaf && !plan.UnderAny(change.Path, s.moved) {
			held = append(held, change.Path)
		}
	}
	if len(s.doubts) > 0 {
		notes = append(notes, "left in place, in a repository that changed during the run, although git may run programs through it: "+
			s.rules.Names(s.doubts)+"\nhint: if it is not yours, read it before you run git there")
	}
	if len(s.renamed) > 0 {
		notes = append(notes, "renamed, since the host would run it and it could not be moved aside: "+s.rules.Names(s.renamed))
	}
	if len(s.shelved) > 0 {
		notes = append(notes, "an earlier version that was held is now at "+s.rules.Names(s.shelved))
	}
	if len(s.moved) > 0 {
		notes = append(notes, "moved aside, since it is new and the host would run it: "+s.rules.Names(s.moved))
	}
	if len(held) > 0 {
		notes = append(notes, "held, since the host would run it: "+s.rules.Names(held))
	}
	if all := slices.Concat(s.moved, held); len(all) > 0 {
		notes[len(notes)-1] += fmt.Sprintf("\nhint: `sbxctl diff %[1]s` shows the changes, `sbxctl apply %[1]s %[2]s` takes one, `sbxctl discard %[1]s` drops all",
			s.id, text.Line(text.Shell(s.rules.Rel(all[0]))))
	}
	return notes
}
