package git

import (
	"encoding/hex"
	"fmt"
	"strings"
)

// StashRef is the newest stash. The list of all stashes is its reflog, which the files format keeps in StashLog.
const (
	StashRef = "refs/stash"
	StashLog = "logs/" + StashRef
)

// Stash is one entry of that reflog.
type Stash = LogEntry

// StashedOn returns the ref of the branch on which a stash was made, which its message names.
func StashedOn(s Stash) string {
	on, _, _ := strings.Cut(s.Message, ":")
	return BranchPrefix + on[strings.LastIndexByte(on, ' ')+1:]
}

// Stashes is a list of stashes, oldest first, in a form that can be compared and saved.
type Stashes string

// JoinStashes is the reverse of List.
func JoinStashes(list []Stash) Stashes {
	var lines strings.Builder
	for _, stash := range list {
		fmt.Fprintf(&lines, "%s %x\n", stash.ID, stash.about)
	}
	return Stashes(lines.String())
}

// List returns the entries.
func (s Stashes) List() (list []Stash) {
	for line := range strings.Lines(string(s)) {
		id, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		about, _ := hex.DecodeString(encoded) // JoinStashes wrote it
		list = append(list, Stash{ID: id, about: about})
	}
	return list
}

// Top returns the value of StashRef that goes with the list.
func (s Stashes) Top() string {
	if list := s.List(); len(list) > 0 {
		return list[len(list)-1].ID
	}
	return ""
}

// Without lists the object names of the stashes that another list does not have.
func (s Stashes) Without(other Stashes) (ids []string) {
	known := map[string]bool{}
	for _, stash := range other.List() {
		known[stash.ID] = true
	}
	for _, stash := range s.List() {
		if !known[stash.ID] {
			ids = append(ids, stash.ID)
		}
	}
	return ids
}

// ReadStashes lists the stashes. top is the value of StashRef, which counts as one if it has no reflog. It skips a
// file that it cannot read, and then complete is false.
func ReadStashes(files Files, top string) (stashes Stashes, complete bool) {
	list, complete := ReadLog(files, StashRef)
	about := []byte("sbx <> 1 +0000\tsbxctl")
	if UsesReftable(files) {
		about = ownLogEntry(1)
	}
	if len(list) == 0 && complete && IsObjectName(top) {
		list = []Stash{{ID: top, about: about}}
	}
	return JoinStashes(list), complete
}

// logStashes replaces the list of stashes in the older tables.
func (t *table) logStashes(files Files, stashes Stashes) {
	old, _ := readLogTables(files, StashRef+"\x00") // addTable has read them
	for key := range old {
		t.logs[key] = nil
	}
	var previous string
	for _, stash := range stashes.List() {
		t.last++
		t.addLog(RefUpdate{Name: StashRef, Old: previous, New: stash.ID}, stash.about)
		previous = stash.ID
	}
}

// writeStashLog replaces the list of stashes in the files format.
func (w refWriter) writeStashLog(u RefUpdate) error {
	var log []byte
	previous := strings.Repeat("0", len(u.New))
	for _, stash := range u.NewStashes.List() {
		log = fmt.Appendf(log, "%s %s %s\n", previous, stash.ID, stash.about)
		previous = stash.ID
	}
	if err := w.access.Mkdir(w.gitDir + "/logs/refs"); err != nil {
		return err
	}
	return w.write(StashLog, log)
}
