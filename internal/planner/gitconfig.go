package planner

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/gitconfig"
	"sbx/policies"
)

const (
	// gitConfigInside is the system's file, which leaves ~/.gitconfig to the sandbox.
	gitConfigInside = "/etc/gitconfig"
	maxIncludeDepth = 10 // as in git
	maxIncludes     = 100
)

// gitConfigReader gathers the harmless part of the user's git configuration.
type gitConfigReader struct {
	*builder
	files int
	// signing holds the last value of each variable about signatures.
	signing map[string]gitValue
}

// gitValue is a variable, and whether a sandbox could have written it.
type gitValue struct {
	gitconfig.Entry
	tainted bool
}

func (b *builder) configureGit() error {
	r := &gitConfigReader{builder: b, signing: map[string]gitValue{}}
	xdg := cmp.Or(b.req.getenv("XDG_CONFIG_HOME"), b.home.real+"/.config") + "/git"
	entries := []gitconfig.Entry{
		// In a user namespace every other owner is nobody.
		{Section: "safe", Name: "directory", Value: "*"},
		// The repository's other work trees do not exist inside.
		{Section: "gc", Name: "worktreepruneexpire", Value: "never"},
	}
	entries = append(entries, r.carryFile(gitValue{Entry: gitconfig.Entry{Section: "core", Name: "excludesfile", Value: xdg + "/ignore"}})...)
	entries = append(entries, r.carryFile(gitValue{Entry: gitconfig.Entry{Section: "core", Name: "attributesfile", Value: xdg + "/attributes"}})...)
	files := []string{cmp.Or(b.req.getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), xdg + "/config", b.home.real + "/.gitconfig"}
	if global := b.req.getenv("GIT_CONFIG_GLOBAL"); global != "" {
		files = []string{files[0], global}
	}
	for _, file := range files {
		entries = append(entries, r.read(file, 0, false)...)
	}
	b.generate(gitConfigInside, fromGitConfig, gitconfig.Format(slices.Concat(entries, r.signatures(), b.credentialHelpers())))
	b.setDefault("GIT_CONFIG_SYSTEM", gitConfigInside)
	// The project is a mount of its own, which would end the search for a repository above it.
	b.setDefault("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	return nil
}

// read returns what may come along from one file and those that it includes.
// Of a file that a sandbox could have chosen, that is only the user's name and address.
func (r *gitConfigReader) read(path string, depth int, chosen bool) []gitconfig.Entry {
	f := r.host.find(path)
	if r.files++; !f.isFile() || depth > maxIncludeDepth || r.files > maxIncludes || r.checkSource(plan.Read, f, plan.Origin{}) != nil {
		return nil
	}
	data, _ := f.read()
	entries, _ := gitconfig.Parse(data)
	tainted := chosen || r.host.tainted(f.real)
	var kept []gitconfig.Entry
	for _, e := range entries {
		switch {
		case (e.Section == "include" || e.Section == "includeif") && e.Name == "path":
			kept = append(kept, r.include(gitValue{e, tainted}, filepath.Dir(path), depth)...)
		case !chosen || e.Key() == "user.name" || e.Key() == "user.email":
			kept = append(kept, r.carry(gitValue{e, tainted})...)
		}
	}
	return kept
}

func (r *gitConfigReader) include(v gitValue, dir string, depth int) []gitconfig.Entry {
	path := r.inHome(v.Value)
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	chosen := v.tainted && !r.host.tainted(r.host.find(path).real)
	if chosen && !strings.Contains(filepath.Base(path), "gitconfig") && filepath.Base(filepath.Dir(path)) != "git" {
		return nil
	}
	switch kind, pattern, _ := strings.Cut(v.Subsection, ":"); {
	case v.Section == "include":
		return r.read(path, depth+1, chosen)
	case kind == "gitdir" || kind == "gitdir/i":
		if r.matchesGitDir(pattern, dir, kind == "gitdir/i") {
			return r.read(path, depth+1, chosen)
		}
	case kind == "onbranch" || kind == "hasconfig":
		// These can change during a run, so git decides them inside.
		inner := &gitConfigReader{builder: r.builder, files: r.files, signing: map[string]gitValue{}}
		entries := inner.read(path, depth+1, chosen)
		entries = append(entries, inner.signatures()...)
		r.files = inner.files
		v.Value = r.gitFile(gitconfig.Format(entries))
		return []gitconfig.Entry{v.Entry}
	}
	return nil
}

// matchesGitDir follows the rules of includeIf "gitdir:".
func (r *gitConfigReader) matchesGitDir(pattern, dir string, anyCase bool) bool {
	switch {
	case strings.HasPrefix(pattern, "~/"):
		pattern = policies.EscapePattern(r.home.real) + pattern[1:]
	case strings.HasPrefix(pattern, "./"):
		pattern = policies.EscapePattern(r.host.find(dir).real) + pattern[1:]
	case !filepath.IsAbs(pattern):
		pattern = "/**/" + pattern
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	pattern = strings.NewReplacer(`\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(pattern)
	// The user may know the folder by a name that leads through a symlink.
	base, glob := r.split(pattern)
	return slices.ContainsFunc([]string{pattern, filepath.Join(policies.EscapePattern(base), glob)}, func(pattern string) bool {
		if anyCase {
			return doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(r.repo.gitDir))
		}
		return doublestar.MatchUnvalidated(pattern, r.repo.gitDir)
	})
}

// gitFile adds a file that the configuration names, and returns its path inside.
func (b *builder) gitFile(data []byte) string {
	path := fmt.Sprintf("%s/git/%d", generatedDir, b.gitFiles)
	b.gitFiles++
	b.generate(path, fromGitConfig, data)
	return path
}
