package git

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sbx/internal/workspace/safefs"
)

// checkoutTimeout is long, because a checkout takes as long as the repository is large.
const checkoutTimeout = time.Hour

// LinkedDir returns the git folder of the linked worktree at top, or "" unless each of the two names the other.
func LinkedDir(top string) string {
	gitDir := Pointer(safefs.Plain, top+"/.git", "gitdir: ", top)
	if gitDir == "" || filepath.Base(filepath.Dir(gitDir)) != "worktrees" ||
		Pointer(safefs.Plain, gitDir+"/gitdir", "", gitDir) != top+"/.git" {
		return ""
	}
	return gitDir
}

// CommonOfLinked returns the repository of a linked worktree's git folder. It goes by the path, because the file
// commondir could have been changed to name any folder.
func CommonOfLinked(gitDir string) string { return filepath.Dir(filepath.Dir(gitDir)) }

// CurrentBranch returns the short name of the branch that a checkout is on, or is rebasing or bisecting, or "".
func CurrentBranch(gitDir string) string {
	files := OnDisk(safefs.Plain, gitDir)
	head, _ := files.Read("HEAD") // then it has no branch
	refs := Refs{"HEAD": strings.TrimSpace(string(head))}
	if UsesReftable(files) {
		refs, _ = ReadRefs(files)
	}
	ref, symbolic := strings.CutPrefix(refs["HEAD"], Symbolic)
	if !symbolic {
		op, _ := Unfinished(safefs.Plain, gitDir)
		ref = op.Branch
	}
	if name, isBranch := strings.CutPrefix(ref, BranchPrefix); isBranch && ValidRef(ref) {
		return name
	}
	return ""
}

// CheckOut writes a commit's files to the empty folder dir, and returns the index that describes them. No filter is
// defined here, so the files are as git stores them, but for line ends. settings are KEY=VALUE.
func (s *Scratch) CheckOut(commit, dir string, attributes []byte, settings []string) ([]byte, error) {
	info := s.Dir + "/info"
	err := errors.Join(safefs.MkdirPrivate(info), safefs.Plain.WriteBytes(info+"/attributes", attributes))
	if err != nil {
		return nil, err
	}
	settings = append(settings, "checkout.workers=0")
	s.timeout = checkoutTimeout
	s.env = append(s.env, "GIT_WORK_TREE="+dir, "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
	for i, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		s.env = append(s.env, fmt.Sprint("GIT_CONFIG_KEY_", i, "=", key),
			fmt.Sprint("GIT_CONFIG_VALUE_", i, "=", value))
	}
	if _, err := s.run("", "read-tree", "--reset", "-u", commit); err != nil {
		return nil, err
	}
	return safefs.Plain.Read(s.Dir+"/index", 1<<31)
}

// NewLinkedDir makes the git folder of a worktree that is on a branch. git takes no notice of it until Link.
func NewLinkedDir(common, name, branch string, index []byte) (gitDir string, err error) {
	if err := safefs.Plain.Mkdir(common + "/worktrees"); err != nil {
		return "", err
	}
	gitDir = common + "/worktrees/" + name
	for n := 1; ; n++ {
		if err = safefs.MkdirNew(gitDir); !errors.Is(err, fs.ErrExist) {
			break
		}
		gitDir = common + "/worktrees/" + name + strconv.Itoa(n)
	}
	if err != nil {
		return "", err
	}
	head := Symbolic + BranchPrefix + branch
	// The first keeps `git worktree prune` away.
	err = errors.Join(writeLine(gitDir+"/locked", "initializing"), writeLine(gitDir+"/commondir", "../.."),
		writeLike(gitDir+"/index", index))
	if err != nil {
		return gitDir, err
	}
	if !UsesReftable(OnDisk(safefs.Plain, common)) {
		return gitDir, writeLine(gitDir+"/HEAD", head)
	}
	err = errors.Join(writeLine(gitDir+"/HEAD", Symbolic+BranchPrefix+".invalid"), safefs.Plain.Mkdir(gitDir+"/refs"),
		safefs.Plain.Mkdir(gitDir+"/reftable"), writeLike(gitDir+"/"+TablesList, nil))
	if err != nil {
		return gitDir, err
	}
	return gitDir, UpdateRefs(safefs.Plain, gitDir, []RefUpdate{{Name: "HEAD", New: head}})
}

// Link makes the folder top the worktree of a git folder from NewLinkedDir.
func Link(gitDir, top string) error {
	if err := writeLine(top+"/.git", "gitdir: "+gitDir); err != nil {
		return err
	}
	return errors.Join(writeLine(gitDir+"/gitdir", top+"/.git"), safefs.Plain.Remove(gitDir+"/locked"))
}

func writeLine(path, line string) error { return writeLike(path, []byte(line+"\n")) }

// writeLike writes a file that those can read who can read its folder.
func writeLike(path string, data []byte) error {
	return safefs.Plain.Write(path, safefs.Plain.Stat(filepath.Dir(path)).Perm()&0o666, bytes.NewReader(data))
}

// SetUpstream makes a branch follow the one of its name on a remote or, if remote is empty, none.
func SetUpstream(common, branch, remote string) error {
	locks, err := OpenLocks(safefs.Plain, common)
	if err != nil {
		return err
	}
	defer locks.Close()
	if err := locks.Take("config"); err != nil {
		return err
	}
	config, err := ReadConfig(safefs.Plain, common+"/config")
	if err != nil {
		return err
	}
	keys := []Key{{Section: "branch", Subsection: branch, Name: "remote"}, {"branch", branch, "merge", false}}
	wanted := &Config{}
	if remote != "" {
		wanted.Settings = []Setting{{Key: keys[0], Value: remote}, {Key: keys[1], Value: BranchPrefix + branch}}
	}
	// Write in place. A rename would remove the mount over the file in every running sandbox.
	return safefs.Plain.Overwrite(common+"/config", []byte(config.Take(wanted, keys)))
}
