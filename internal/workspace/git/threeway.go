package git

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"sbx/internal/workspace/safefs"
)

// MaxMergeSize is the size of the largest file that is merged.
const MaxMergeSize = 8 << 20

// ErrConflict means that git cannot merge two versions by itself.
var ErrConflict = errors.New("merge conflict")

// conflictIfRefused makes a conflict of git's refusal, and of its absence. A full disk stays an error.
func conflictIfRefused(err error) error {
	if _, exited := errors.AsType[*exec.ExitError](err); exited || safefs.Missing(err) {
		return ErrConflict
	}
	return err
}

// MergeText merges what two sides have done to base. Binary content merges only if one side has not changed it.
func (s *Scratch) MergeText(base, ours, theirs []byte) ([]byte, error) {
	switch {
	case bytes.Equal(ours, base):
		return theirs, nil
	case bytes.Equal(theirs, base), bytes.Equal(ours, theirs):
		return ours, nil
	}
	for name, data := range map[string][]byte{"base": base, "ours": ours, "theirs": theirs} {
		if err := safefs.Plain.WriteBytes(s.Dir+"/"+name, data); err != nil {
			return nil, err
		}
	}
	merged, err := s.run("", "merge-file", "--stdout", "ours", "base", "theirs")
	return []byte(merged), conflictIfRefused(err)
}

// Reaches reports whether a commit is tip or one of its ancestors. It is false if git cannot tell.
func (s *Scratch) Reaches(tip, commit string) bool {
	if !IsObjectName(tip) || !IsObjectName(commit) {
		return false
	}
	_, err := s.run("", "merge-base", "--is-ancestor", commit, tip)
	return err == nil
}

// MergeBase returns the newest commit that two others reach, or "".
func (s *Scratch) MergeBase(a, b string) string {
	if !IsObjectName(a) || !IsObjectName(b) {
		return ""
	}
	base, _ := s.run("", "merge-base", a, b) // it fails if there is none
	return strings.TrimSpace(base)
}

// ReadTree writes an index with the files of a commit, under a name in Dir.
func (s *Scratch) ReadTree(commit, index string) error {
	if _, err := s.run("", "read-tree", "--index-output="+s.Dir+"/"+index, commit); err != nil {
		return s.conflictUnlessFull(err)
	}
	return nil
}

// MergeCommits makes a merge commit in the name of the committer of ours. It is dated a second after ours, so that the
// same arguments always give the same commit.
func (s *Scratch) MergeCommits(ours, theirs, message string) (string, error) {
	tree, err := s.run("", "merge-tree", "--write-tree", ours, theirs)
	if err != nil {
		return "", s.conflictUnlessFull(err)
	}
	about, err := s.run("", "log", "-1", "--date=format:%z", "--format=%ct %cd %cn <%ce>", ours)
	fields := strings.SplitN(strings.TrimSpace(about), " ", 3)
	if err != nil || len(fields) < 3 {
		return "", ErrConflict
	}
	seconds, _ := strconv.ParseInt(fields[0], 10, 64) // git prints a number
	who := fmt.Sprintf("%s %d %s", fields[2], seconds+1, fields[1])
	const format = "tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %[4]s\n\n%s\n"
	return s.add("commit", fmt.Sprintf(format, strings.TrimSpace(tree), ours, theirs, who, message))
}

// conflictUnlessFull is for a command that writes objects, since git's exit status does not tell why it failed.
func (s *Scratch) conflictUnlessFull(err error) error {
	if full := safefs.Plain.WriteBytes(s.Dir+"/room", make([]byte, 64<<10)); full != nil {
		return full
	}
	return conflictIfRefused(err)
}

func (s *Scratch) add(kind, content string) (string, error) {
	object, err := s.run(content, "hash-object", "-w", "-t", kind, "--stdin")
	if err != nil {
		return "", s.conflictUnlessFull(err)
	}
	return strings.TrimSpace(object), nil
}

// stages maps each path of an index to a line "MODE OBJECT STAGE" for each of its entries.
type stages map[string]string

func (s *Scratch) readStages(index string, wanted func(path []byte) bool) (stages, error) {
	found := stages{}
	err := ReadIndex(safefs.Plain, s.Dir+"/"+index, s.hashSize, func(e IndexEntry) {
		if !e.Intent && wanted(e.Path) {
			found[string(e.Path)] += fmt.Sprintf("%o %x %d\n", e.Mode, e.Object, e.Stage)
		}
	})
	if err != nil {
		return nil, ErrConflict
	}
	return found, nil
}

// MergeIndex stages in the repository's own index what the index theirs stages differently from base. Those two are
// names in Dir. Where both sides have staged something that does not merge, clean is false and theirs is used.
func (s *Scratch) MergeIndex(base, theirs string) (changed, clean bool, err error) {
	all := func([]byte) bool { return true }
	was, baseErr := s.readStages(base, all)
	now, theirErr := s.readStages(theirs, all)
	if baseErr != nil || theirErr != nil {
		return false, false, ErrConflict
	}
	for path, entry := range was {
		switch now[path] {
		case entry:
			delete(now, path)
		case "":
			now[path] = "" // a deletion needs a key too
		}
	}
	ours, err := s.readStages("index", func(path []byte) bool {
		_, differs := now[string(path)]
		return differs
	})
	if err != nil {
		return false, false, err
	}
	var input strings.Builder
	clean = true
	for _, path := range slices.Sorted(maps.Keys(now)) {
		entry := now[path]
		if ours[path] != was[path] && ours[path] != entry {
			merged, err := s.mergeEntry(was[path], ours[path], entry)
			if err == nil {
				entry = merged
			} else if !errors.Is(err, ErrConflict) {
				return false, false, err
			}
			clean = clean && err == nil
		}
		if entry == ours[path] {
			continue
		}
		fmt.Fprintf(&input, "0 %0*d\t%s\x00", 2*s.hashSize, 0, path) // this removes every stage
		for line := range strings.Lines(entry) {
			fmt.Fprintf(&input, "%s\t%s\x00", strings.TrimSpace(line), path)
		}
	}
	if input.Len() == 0 {
		return false, true, nil
	}
	if _, err := s.run(input.String(), "update-index", "--no-split-index", "-z", "--index-info"); err != nil {
		return false, false, s.conflictUnlessFull(err)
	}
	return true, clean, nil
}

// mergeEntry merges the base's, our and their entry for one regular file.
func (s *Scratch) mergeEntry(entries ...string) (string, error) {
	var modes []string
	var blobs [][]byte
	for _, entry := range entries {
		fields := strings.Fields(entry)
		if len(fields) != 3 || !strings.HasPrefix(fields[0], "100") || fields[2] != "0" {
			return "", ErrConflict
		}
		size, _ := s.run("", "cat-file", "-s", fields[1])
		if n, err := strconv.Atoi(strings.TrimSpace(size)); err != nil || n > MaxMergeSize {
			return "", ErrConflict
		}
		blob, err := s.run("", "cat-file", "blob", fields[1])
		if err != nil {
			return "", ErrConflict
		}
		modes, blobs = append(modes, fields[0]), append(blobs, []byte(blob))
	}
	merged, err := s.MergeText(blobs[0], blobs[1], blobs[2])
	if err != nil {
		return "", err
	}
	mode := modes[2]
	if mode == modes[0] {
		mode = modes[1]
	}
	object, err := s.add("blob", string(merged))
	return mode + " " + object + " 0\n", err
}
