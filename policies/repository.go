package policies

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
)

// RepoFile is the name of a repository's own policy, at the top of the project's directory.
const RepoFile = plan.RepoFile

// Repository is a project's RepoFile, as it was when it was read.
type Repository struct {
	File    string
	Trusted bool
	// Widens lists what applies only while the file is trusted, for any one command.
	Widens []Entry
	// Brings lists what comes with the presets and agents that the file uses.
	Brings []Entry

	settings Settings
	// The file is trusted while the file at sealPath holds seal.
	sealPath, seal string
}

// Repository reads the project's RepoFile, to show and to trust.
func (c *Catalog) Repository(project Project) (*Repository, error) {
	repo, err := c.readRepository(project)
	if err != nil {
		return nil, err
	}
	if repo.File == "" {
		return nil, fail.New(fail.NotFound, "%s has no %s, so there is nothing to trust", project.Dir, RepoFile)
	}
	m, err := c.newMerger(project)
	if err != nil {
		return nil, err
	}
	// What the file uses must not hide what it sets itself.
	asCloned := *repo
	asCloned.Trusted = false
	m.layers(&asCloned, Run{})
	m.policy.Settings, m.asWritten = Settings{}, true
	m.useAll(repo.settings.Use, nil)
	repo.Brings = m.policy.Entries()
	if len(m.problems) > 0 {
		return nil, invalidPolicy(m.problems...)
	}
	// An agent's own mode or limit may be narrower than the file's. A broken agent stops only its own start.
	widens := map[Entry]bool{}
	for _, command := range append(c.Agents(), "") {
		if m, err = c.newMerger(project); err != nil {
			return nil, err
		}
		m.layers(&asCloned, Run{Command: command})
		for _, e := range asCloned.Widens {
			widens[e] = true
		}
	}
	repo.Widens = slices.DeleteFunc(repo.settings.Entries(), func(e Entry) bool { return !widens[e] })
	return repo, nil
}

// Trust accepts the content that was read, whatever the file holds by now.
func (r *Repository) Trust() error {
	if err := os.MkdirAll(filepath.Dir(r.sealPath), 0o700); err != nil {
		return fmt.Errorf("cannot record the trust: %w", err)
	}
	return replaceFile(r.sealPath, r.seal)
}

// readRepository returns an empty Repository if there is no file.
func (c *Catalog) readRepository(project Project) (*Repository, error) {
	path := filepath.Join(project.Dir, RepoFile)
	// A symlink would let a cloned repository have any file of the user's read, and quoted in an error.
	source, err := readSource(path, unix.O_NOFOLLOW)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return &Repository{}, nil
	case errors.Is(err, unix.ELOOP):
		err = errors.New("a repository's policy cannot be a symlink")
	}
	doc := newFile(path, source, err, roleRepo).document()
	if len(doc.problems) > 0 {
		return nil, invalidPolicy(doc.problems...)
	}
	repo := &Repository{
		File:     path,
		sealPath: filepath.Join(c.caller.Places.Project(project.Key), "trust"),
		seal:     fmt.Sprintf("sbx-trust 1 %x\n", sha256.Sum256([]byte(project.Dir+"\x00"+source))),
	}
	if len(doc.definitions) > 0 {
		repo.settings = doc.definitions[0].settings
	}
	stored, _ := readSource(repo.sealPath, 0) // what cannot be read is no trust
	repo.Trusted = stored == repo.seal
	return repo, nil
}

// split parts what narrows the policy so far from all the rest. Only what is
// named here narrows, so a later addition to the language needs trust.
func (s Settings) split(sofar *Settings) (narrower, wider Settings) {
	wider = s
	// Hiding a file outside the project can switch a protection off, as with an agent's managed settings.
	moveInside(&wider.Filesystem.Hide, &narrower.Filesystem.Hide)
	moveInside(&wider.Filesystem.Protect, &narrower.Filesystem.Protect)
	narrower.Network.Deny, wider.Network.Deny = s.Network.Deny, nil
	narrower.Network.Quiet, wider.Network.Quiet = s.Network.Quiet, nil
	modes := []plan.Mode{plan.ModeNone, plan.ModeAllowlist, plan.ModeHost}
	moveIf(slices.Index(modes, s.Network.Mode.Value) <= slices.Index(modes, sofar.Network.Mode.Value), &wider.Network.Mode, &narrower.Network.Mode)
	moveIf(!s.Nested.Value, &wider.Nested, &narrower.Nested)
	moveLower(sofar.Limits.Memory, &wider.Limits.Memory, &narrower.Limits.Memory)
	moveLower(sofar.Limits.CPUs, &wider.Limits.CPUs, &narrower.Limits.CPUs)
	moveLower(sofar.Limits.Tasks, &wider.Limits.Tasks, &narrower.Limits.Tasks)
	moveLower(sofar.Limits.Runtime, &wider.Limits.Runtime, &narrower.Limits.Runtime)
	return narrower, wider
}

func moveInside(from, to *[]Text) {
	all := *from
	*from = nil
	for _, pattern := range all {
		if staysInside(pattern.Value) {
			*to = append(*to, pattern)
		} else {
			*from = append(*from, pattern)
		}
	}
}

func moveIf[T any](condition bool, from, to *Value[T]) {
	if condition {
		*to, *from = *from, Value[T]{}
	}
}

func moveLower[T cmp.Ordered](sofar Value[T], from, to *Value[T]) {
	moveIf(!sofar.IsSet() || from.Value <= sofar.Value, from, to)
}

// Notes is what to tell the user at a start.
func (p *Policy) Notes() []string {
	if len(p.Untrusted) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s is not trusted, so only what it narrows applies; `sbxctl trust %s` shows the rest", RepoFile, p.Project.Argument())}
}

// Argument is how to name the project on a command line, quoted for a shell.
func (p Project) Argument() string {
	if p.Registered {
		return p.Name
	}
	return text.Shell(p.Dir)
}
