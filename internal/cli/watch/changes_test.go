package watch

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"sbx/internal/model/fail"
	"sbx/internal/model/record"
	"sbx/internal/workspace/changes"
	"sbx/internal/workspace/git"
)

func TestContentIsNeverTakenForAHeader(t *testing.T) {
	lines := []string{"@@ -1,2 +1,2 @@", "--- a/x", "+++ b/x", " # note", `\ No newline at end of file`}
	written := "diff --git a/x b/x\nold mode 100644\n--- a/x\n+++ b/x\n" + strings.Join(lines, "\n") + "\n"
	want := Patch{Remarks: []string{"old mode 100644"}, Lines: lines, Added: 1, Removed: 1}
	asComments := "# " + strings.ReplaceAll(strings.TrimSuffix(written, "\n"), "\n", "\n# ")
	for _, each := range []string{written, asComments} {
		if got := parsePatch(each); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestALongPatchIsCutAndStillCounted(t *testing.T) {
	got := parsePatch("@@ -0,0 +1 @@\n+" + strings.Repeat("x", maxPatchSize) + "\n+short\n")
	if !got.Cut || len(got.Lines) != 1 || got.Added != 2 {
		t.Errorf("cut: %t, %d lines, %d added", got.Cut, len(got.Lines), got.Added)
	}
}

func TestAPageIsAlwaysInRange(t *testing.T) {
	var list changes.List
	for i := range 250 {
		list.Files = append(list.Files, changes.File{Path: fmt.Sprintf("File%03d", i)})
	}
	var all Changes
	all.add(list, "/project", false)
	for _, c := range []struct {
		filter                string
		from, first, n, total int
	}{
		{"", -5, 0, 100, 250}, {"", 100, 100, 100, 250}, {"", 9000, 200, 50, 250},
		{"fILE24", 100, 0, 10, 10}, {"none", 100, 0, 0, 0},
	} {
		if got := all.page(c.filter, c.from); got.From != c.first || len(got.Files) != c.n || got.Matching != c.total {
			t.Errorf("%+v: %d files from %d of %d", c, len(got.Files), got.From, got.Matching)
		}
	}
}

func TestChangesAreEscapedButTheirKeysAreExact(t *testing.T) {
	const hostile = "\x1b\u202e\xff"
	var all Changes
	all.add(changes.List{
		Files: []changes.File{{Path: hostile}},
		Refs: []changes.Ref{{
			Name: hostile, Before: hostile, After: hostile, Repository: hostile,
			Commits: []git.Commit{{Subject: hostile}},
		}},
		NotCovered: []changes.Gap{{Path: hostile, Reason: hostile}},
	}, "/project", true)
	shown := fmt.Sprint(all)
	escaped := utf8.ValidString(shown) && !strings.ContainsAny(shown, "\x1b\u202e")
	if !escaped || string(all.Files[0].Key) != "/project/"+hostile {
		t.Errorf("%q", shown)
	}
}

func TestAnotherUsersChangesAreNotTouched(t *testing.T) {
	s, board := newFakeBackend(t)
	s.record.Review = true
	for _, own := range []bool{true, false} {
		s.record.UID = uint32(os.Getuid())
		if !own {
			s.record.UID++
		}
		board.Refresh(start)
		_, read := board.Changes(s.record.ID, "", 0)
		_, applied := board.Apply(s.record.ID, Request{})
		_, discarded := board.Discard(s.record.ID, Request{})
		_, undone := board.Undo(s.record.ID, Request{})
		for i, err := range []error{read, applied, discarded, undone} {
			if fail.Is(err, fail.Denied) == own {
				t.Errorf("call %d, own run %t: %v", i, own, err)
			}
		}
	}
}

func TestAListingIsReusedUntilItIsDue(t *testing.T) {
	s, board := newFakeBackend(t)
	s.record.Review, s.record.UID = true, uint32(os.Getuid())
	var last *listing
	readsAgain := func() bool {
		board.Refresh(start)
		before := last
		_ = board.withListing(s.record.ID, func(l *listing) error {
			last, l.staleAt = l, time.Now().Add(time.Hour)
			return nil
		})
		return last != before
	}
	for name, cause := range map[string]func(){
		"its time": func() { last.staleAt = time.Time{} },
		"the end":  func() { s.record.State = record.Exited },
		"the user": func() { board.ReadAgain(s.record.ID) },
		"a change": func() { _, _ = board.Discard(s.record.ID, Request{}) },
	} {
		readsAgain()
		if readsAgain() {
			t.Errorf("it was read again before %s", name)
		}
		cause()
		if !readsAgain() {
			t.Errorf("it was not read again after %s", name)
		}
	}
}
