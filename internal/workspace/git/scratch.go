package git

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

// Scratch is a private repository with sbx's own configuration, in which git can safely work on a project's objects.
//
// git follows symlinks and alternates among those objects. A caller that lets a sandbox see a result must check them.
type Scratch struct {
	// Dir is the git folder. New objects go to its objects folder.
	Dir      string
	hashSize int
	env      []string
	timeout  time.Duration
}

// NewScratch makes a repository in a new folder below parent, which no sandbox may see. It must be closed.
func NewScratch(parent string, hashSize int, objectDirs ...string) (*Scratch, error) {
	s := &Scratch{Dir: parent + "/git-" + rand.Text(), hashSize: hashSize, timeout: gitTimeout}
	var alternates []string
	var shallow []byte
	for _, dir := range objectDirs {
		if safefs.Plain.Stat(dir).IsDir() {
			alternates = append(alternates, `"`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(dir)+`"`)
			cut, _ := safefs.Plain.Read(filepath.Dir(dir)+"/shallow", MaxConfigSize) // only a shallow clone has it
			shallow = append(shallow, cut...)
		}
	}
	s.env = append(isolated(s.Dir), "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strings.Join(alternates, ":"))
	err := errors.Join(initBare(s.Dir, hashSize), safefs.MkdirPrivate(s.Dir+"/objects"))
	if err == nil && len(shallow) > 0 {
		err = safefs.Plain.WriteBytes(s.Dir+"/shallow", shallow)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close removes the repository.
func (s *Scratch) Close() { _ = safefs.Plain.RemoveAll(s.Dir) }

func (s *Scratch) run(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), s.timeout)
	defer cancel()
	var stderr bytes.Buffer
	git := exec.CommandContext(ctx, systemGit(), args...)
	git.Dir, git.Env = s.Dir, s.env
	git.Stdin, git.Stderr = strings.NewReader(input), &stderr
	output, err := git.Output()
	if err != nil {
		return "", fmt.Errorf("git %s failed: %w: %.200q", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}

// Commit is a commit's object name and the start of its message. The subject is not escaped.
type Commit struct {
	ID      string `json:"id"`
	Subject string `json:"subject"`
}

// NewCommits lists, newest first, up to limit commits that tip reaches and none of known does, and counts them all.
// It skips what is not an object name in known, and objects that are missing. It takes at most a few seconds.
//
// It runs git in a temporary folder below scratch, which the caller must be able to write and no sandbox may see.
func NewCommits(scratch string, objectDirs []string, tip string, known []string, limit int) ([]Commit, int, error) {
	if !IsObjectName(tip) {
		return nil, 0, nil
	}
	s, err := NewScratch(scratch, len(tip)/2, objectDirs...)
	if err != nil {
		return nil, 0, err
	}
	defer s.Close()
	s.timeout = 3 * time.Second // the end of a run waits for this, and a FIFO among the objects blocks git
	return s.NewCommits(tip, known, limit)
}

// NewCommits is like the function of that name.
func (s *Scratch) NewCommits(tip string, known []string, limit int) (commits []Commit, count int, err error) {
	if !IsObjectName(tip) {
		return nil, 0, nil
	}
	revisions := []string{tip}
	for _, object := range known {
		if IsObjectName(object) && len(object) == len(tip) {
			revisions = append(revisions, "^"+object)
		}
	}
	input := strings.Join(revisions, "\n") + "\n"
	output, err := s.run(input, "rev-list", "--ignore-missing", "--count", "--stdin")
	if err == nil {
		count, err = strconv.Atoi(strings.TrimSpace(output))
	}
	if err != nil || count == 0 || limit <= 0 {
		return nil, count, err
	}
	most := "--max-count=" + strconv.Itoa(limit)
	output, err = s.run(input, "rev-list", "--ignore-missing", most, "--format=%H %<(200,trunc)%s", "--stdin")
	for line := range strings.Lines(output) {
		if id, subject, _ := strings.Cut(line, " "); IsObjectName(id) {
			commits = append(commits, Commit{ID: id, Subject: strings.TrimSpace(subject)})
		}
	}
	return commits, count, err
}
