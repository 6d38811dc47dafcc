package policies

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/setting"
	"sbx/internal/model/text"
)

// RepoFile is the name of a repository's own policy, at the top of the project's directory.
const RepoFile = plan.RepoFile

// Repository is a project's RepoFile, as it was when it was read.
type Repository struct {
	File    string
	Trusted bool
	// Widens lists what applies only while the file is trusted, for at least one command.
	Widens []Entry
	// Brings lists what comes with the presets and agents that the file uses.
	Brings []Entry
	// The file is trusted while TrustFile contains Fingerprint, a hash of the directory and the file's content.
	TrustFile, Fingerprint string

	settings Settings
}

// Repository reads the project's RepoFile, and works out what trusting it would change.
func (c *Catalog) Repository(project Project) (*Repository, error) {
	repo, err := c.readRepository(project)
	if err != nil {
		return nil, err
	}
	if repo.File == "" {
		return nil, fail.New(fail.NotFound, "%s has no %s, so there is nothing to trust", project.OwnDir(), RepoFile)
	}
	m, err := c.newMerger(project)
	if err != nil {
		return nil, err
	}
	// Merge the file as untrusted, so that the presets it uses do not mask the values that it sets itself.
	untrusted := *repo
	untrusted.Trusted = false
	m.addLayers(&untrusted, Run{})
	m.policy.Settings = Settings{}
	m.asWritten = true
	m.useAll(repo.settings.Use, nil)
	repo.Brings = m.policy.Entries()
	if len(m.problems) > 0 {
		return nil, invalidPolicy(m.problems...)
	}
	// An agent's own mode or limit may be narrower than the file's, so try each agent. Problems are ignored here,
	// because a broken agent stops only its own start.
	widens := map[Entry]bool{}
	for _, command := range append(c.Agents(), "") {
		m, err := c.newMerger(project)
		if err != nil {
			return nil, err
		}
		m.addLayers(&untrusted, Run{Command: command})
		for _, e := range untrusted.Widens {
			widens[e] = true
		}
	}
	repo.Widens = slices.DeleteFunc(repo.settings.Entries(), func(e Entry) bool { return !widens[e] })
	return repo, nil
}

// readRepository returns an empty Repository if there is no file.
func (c *Catalog) readRepository(project Project) (*Repository, error) {
	dir := project.OwnDir()
	doc, source := readRepoFile(dir)
	if doc == nil {
		return &Repository{}, nil
	}
	if len(doc.problems) > 0 {
		return nil, invalidPolicy(doc.problems...)
	}
	repo := &Repository{
		File:        filepath.Join(dir, RepoFile),
		TrustFile:   filepath.Join(c.caller.Places.Project(project.Key), "trust"),
		Fingerprint: fmt.Sprintf("sbx-trust 1 %x\n", sha256.Sum256([]byte(dir+"\x00"+source))),
	}
	if len(doc.definitions) > 0 {
		repo.settings = doc.definitions[0].settings
	}
	stored, _ := readSource(repo.TrustFile, 0) // if it cannot be read, the file is not trusted
	repo.Trusted = stored == repo.Fingerprint
	return repo, nil
}

// readRepoFile returns nil if the folder has no RepoFile.
func readRepoFile(dir string) (doc *file, source string) {
	path := filepath.Join(dir, RepoFile)
	source, err := readRepoSource(path)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil, ""
	}
	return newFile(path, source, err, roleRepo), source
}

// readRepoSource refuses a symlink. With one, a sandbox or a cloned repository could make sbx read any of the user's
// files and quote it in an error.
func readRepoSource(path string) (string, error) {
	source, err := readSource(path, unix.O_NOFOLLOW)
	if errors.Is(err, unix.ELOOP) {
		return "", errors.New("a repository's policy cannot be a symlink")
	}
	return source, err
}

// split separates the settings that narrow the current policy from all others. Only the settings named here count as
// narrowing, so any setting that is later added to the language needs trust by default.
func (s Settings) split(current *Settings) (narrower, wider Settings) {
	wider = s
	// Hiding a file outside the project can turn off a protection, such as an agent's managed settings.
	moveInside(&wider.Filesystem.Hide, &narrower.Filesystem.Hide)
	moveInside(&wider.Filesystem.Protect, &narrower.Filesystem.Protect)
	narrower.Network.Deny = s.Network.Deny
	narrower.Network.Quiet = s.Network.Quiet
	narrower.Network.Git = s.Network.Git
	wider.Network.Git = nil
	wider.Network.Deny = nil
	wider.Network.Quiet = nil
	modes := []plan.Mode{plan.ModeNone, plan.ModeAllowlist, plan.ModeHost}
	modeNarrows := slices.Index(modes, s.Network.Mode.Value) <= slices.Index(modes, current.Network.Mode.Value)
	moveIf(modeNarrows, &wider.Network.Mode, &narrower.Network.Mode)
	moveIf(!s.Nested.Value, &wider.Nested, &narrower.Nested)
	moveIf(!s.Containers.Value, &wider.Containers, &narrower.Containers)
	moveIf(s.Snapshot.Value, &wider.Snapshot, &narrower.Snapshot)
	moveLower(current.Limits.Memory, &wider.Limits.Memory, &narrower.Limits.Memory)
	moveLower(current.Limits.CPUs, &wider.Limits.CPUs, &narrower.Limits.CPUs)
	moveLower(current.Limits.Tasks, &wider.Limits.Tasks, &narrower.Limits.Tasks)
	moveLower(current.Limits.Runtime, &wider.Limits.Runtime, &narrower.Limits.Runtime)
	return narrower, wider
}

func moveInside(from, to *[]Text) {
	all := *from
	*from = nil
	for _, pattern := range all {
		if setting.InsideProject(pattern.Value) {
			*to = append(*to, pattern)
		} else {
			*from = append(*from, pattern)
		}
	}
}

func moveIf[T any](condition bool, from, to *Value[T]) {
	if condition {
		*to = *from
		*from = Value[T]{}
	}
}

func moveLower[T cmp.Ordered](current Value[T], from, to *Value[T]) {
	moveIf(!current.IsSet() || from.Value <= current.Value, from, to)
}

// Notes returns the messages to show the user at a start.
func (p *Policy) Notes() []string {
	if len(p.Untrusted) == 0 {
		return append(p.secretNotes(), p.replaced...)
	}
	const format = "%s is not trusted, so only its restrictions apply; `sbxctl trust %s` shows the rest"
	return append([]string{fmt.Sprintf(format, RepoFile, p.Project.Argument())}, p.replaced...)
}

// Argument returns the project as a command-line argument, quoted for a shell.
func (p Project) Argument() string {
	if p.Registered {
		return p.Name
	}
	return text.Shell(p.OwnDir())
}
