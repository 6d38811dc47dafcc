package planner

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
	"sbx/internal/workspace/safefs"
	"sbx/policies"
)

const (
	// gitConfigInside is the system-wide file, so that the sandbox can have a ~/.gitconfig of its own.
	gitConfigInside = "/etc/gitconfig"
	maxIncludeDepth = 10 // as in git
	maxIncludes     = 100
)

// gitConfigReader collects the harmless part of the user's git configuration.
type gitConfigReader struct {
	*builder
	// files counts the files read so far.
	files int
	// signing holds the last value of each setting about signing.
	signing map[string]gitValue
}

// gitValue is a setting, and whether a sandbox could have written it.
type gitValue struct {
	git.Setting
	sandboxWritable bool
}

func gitSetting(section, name, value string) git.Setting {
	return git.Setting{Key: git.Key{Section: section, Name: name}, Value: value}
}

// configureGit generates the sandbox's git configuration from the user's.
func (b *builder) configureGit() error {
	r := &gitConfigReader{builder: b, signing: map[string]gitValue{}}
	xdg := cmp.Or(b.req.getenv("XDG_CONFIG_HOME"), b.home.real+"/.config") + "/git"
	entries := []git.Setting{
		// In a user namespace, files of all other users appear to belong to nobody.
		gitSetting("safe", "directory", "*"),
		// The repository's other work trees do not exist in the sandbox.
		gitSetting("gc", "worktreepruneexpire", "never"),
	}
	// git reads these two files even if no setting names them.
	ignore := gitValue{Setting: gitSetting("core", "excludesfile", xdg+"/ignore")}
	attributes := gitValue{Setting: gitSetting("core", "attributesfile", xdg+"/attributes")}
	entries = slices.Concat(entries, r.copyNamedFile(ignore), r.copyNamedFile(attributes))
	system := cmp.Or(b.req.getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig")
	files := []string{system, xdg + "/config", b.home.real + "/.gitconfig"}
	if global := b.req.getenv("GIT_CONFIG_GLOBAL"); global != "" {
		files = []string{system, global}
	}
	for _, file := range files {
		entries = append(entries, r.read(file, 0, false)...)
	}
	b.plan.Guard.GitConfigs = slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
	entries = slices.Concat(entries, r.signatures(), b.credentialHelpers(), b.excludes(entries), keepReflogs)
	b.generate(gitConfigInside, fromGitConfig, []byte(git.Format(entries)))
	b.setDefault("GIT_CONFIG_SYSTEM", gitConfigInside)
	// The project is a separate mount, which would otherwise stop git's search for a repository above it.
	b.setDefault("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1")
	return nil
}

// keepReflogs lets `git gc` work beside a read-only worktree, whose reflog it could not lock.
var keepReflogs = []git.Setting{
	gitSetting("gc", "reflogexpire", "never"), gitSetting("gc", "reflogexpireunreachable", "never"),
}

// excludes makes sure that git's global ignore rules are in a generated file, to which the hidden paths can be added.
func (b *builder) excludes(entries []git.Setting) []git.Setting {
	path := (&git.Config{Settings: entries}).Get("core", "excludesfile")
	b.plan.Guard.Excludes = path
	if plan.Under(path, generatedDir) {
		return nil
	}
	b.plan.Guard.Excludes = b.gitFile(b.load(b.host.find(path)))
	return []git.Setting{gitSetting("core", "excludesfile", b.plan.Guard.Excludes)}
}

// read returns the harmless settings of one file and of the files that it includes. If a sandbox could have chosen the
// file, it returns only the user's name and email address. A file that cannot be read or parsed contributes nothing.
func (r *gitConfigReader) read(path string, depth int, chosen bool) []git.Setting {
	f := r.host.find(path)
	r.files++
	if !f.isFile() || depth > maxIncludeDepth || r.files > maxIncludes || !r.mayShow(f) {
		return nil
	}
	config, err := git.ReadConfig(safefs.Plain, f.real)
	if err != nil {
		r.note("left out a git configuration: %s", text.Line(err.Error()))
		return nil
	}
	sandboxWritable := chosen || r.host.sandboxWritable(f.real)
	var kept []git.Setting
	for _, setting := range config.Settings {
		v := gitValue{setting, sandboxWritable}
		switch key := v.String(); {
		case (v.Section == "include" || v.Section == "includeif") && v.Name == "path":
			kept = append(kept, r.include(v, filepath.Dir(path), depth)...)
		case !chosen || key == "user.name" || key == "user.email":
			kept = append(kept, r.filter(v)...)
		}
	}
	return kept
}

// include follows an include or includeIf in a file in dir.
func (r *gitConfigReader) include(v gitValue, dir string, depth int) []git.Setting {
	path := r.inHome(v.Value)
	if !filepath.IsAbs(path) {
		path = dir + "/" + path
	}
	// A file that a sandbox could write may point at one that it could not. Follow that only to git's usual names.
	chosen := v.sandboxWritable && !r.host.sandboxWritable(r.host.find(path).real)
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
		// These can change during a run, so leave the condition for git to evaluate in the sandbox.
		inner := &gitConfigReader{builder: r.builder, files: r.files, signing: map[string]gitValue{}}
		entries := inner.read(path, depth+1, chosen)
		entries = append(entries, inner.signatures()...)
		r.files = inner.files
		v.Value = r.gitFile([]byte(git.Format(entries)))
		return []git.Setting{v.Setting}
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
	// The pattern may name the folder by a path that passes through a symlink.
	base, glob := r.split(pattern)
	matches := func(pattern string) bool {
		if anyCase {
			return doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(r.repo.gitDir))
		}
		return doublestar.MatchUnvalidated(pattern, r.repo.gitDir)
	}
	return matches(pattern) || matches(filepath.Join(policies.EscapePattern(base), glob))
}

// gitFile generates a file for the configuration to refer to, and returns its path in the sandbox.
func (b *builder) gitFile(data []byte) string {
	path := fmt.Sprintf("%s/git/%d", generatedDir, b.gitFiles)
	b.gitFiles++
	b.generate(path, fromGitConfig, data)
	return path
}
