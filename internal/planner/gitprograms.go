package planner

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/fail"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/workspace/git"
)

// git skips a hook that it cannot find, and a filter that fails. So each of the user's is either mounted with what it
// needs, or replaced by a command that fails and says why.

// hookNames are the hooks that git runs in a checkout.
var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit
	prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-auto-gc post-rewrite
	reference-transaction post-index-change sendemail-validate`)

// safeguardKeys are the settings without which git would store or accept something else.
var safeguardKeys = strings.Fields(`core.hookspath core.attributesfile hook.* filter.* merge.*.driver secrets.* gpg.*
	commit.gpgsign tag.gpgsign push.gpgsign merge.verifysignatures transfer.fsckobjects fetch.fsckobjects url.*`)

// explanation returns a shell command that prints an error and its hint.
func explanation(cause, hint string) string {
	return text.Shell("printf", `sbx: %s\nhint: %s\n`, text.Line(cause), hint) + " >&2"
}

// failure returns a shell command that fails with an explanation. It ignores any arguments that git appends.
func failure(cause, hint string) string { return explanation(cause, hint) + "; false" }

// failsWithout returns a shell command that stands in for something that needs paths that are not mounted.
func (b *builder) failsWithout(what string, paths []string) string {
	return failure("cannot run "+what+": it needs "+paths[0]+", which is not in the sandbox",
		"use git on the host, or run this there and start again: "+b.allowPaths("--read", paths...))
}

// hooksIn returns the hooks in a folder by name, wherever their symlinks lead.
func (b *builder) hooksIn(dir resolved) map[string]resolved {
	hooks := map[string]resolved{}
	for _, entry := range dir.list() {
		if !slices.Contains(hookNames, entry.Name()) {
			continue
		}
		if f, _ := b.host.walk(dir.real + "/" + entry.Name()); f.isProgram() {
			hooks[entry.Name()] = f
		}
	}
	return hooks
}

// findPrograms collects the text of the user's hooks and commands.
func (t *gitTranslator) findPrograms(values []gitValue) {
	for _, v := range everyGitValue(values) {
		switch {
		case v.untrusted:
		case v.isOneOf(gitCommandKeys):
			t.scripts += strings.ToLower(v.Value) + "\n"
		case v.String() == "core.hookspath":
			for _, hook := range t.hooksIn(t.host.find(t.inHome(v.Value))) {
				if !t.host.sandboxWritable(hook.real) {
					t.scripts += strings.ToLower(t.scriptOf(hook)) + "\n"
				}
			}
		}
	}
}

// bringHooks mounts the folder that a setting names, with hooks in its subfolder below. It returns the setting's new
// value.
func (t *gitTranslator) bringHooks(v gitValue, below string) string {
	path := t.inHome(v.Value)
	if !filepath.IsAbs(path) && !v.private {
		return v.Value // it is in the project
	}
	if !filepath.IsAbs(path) {
		return t.generateHooks(below, refusingHooks(t.failsWithout("your git hooks", []string{v.file})))
	}
	if f := t.host.find(path); !v.untrusted && f.isDir() && !t.hasCredentialConfig(f) {
		t.showHooks(f, below)
	}
	root, rootOutside := t.leadsOutside("/", path)
	if !root.isDir() {
		return os.DevNull
	}
	dir, _ := t.host.walk(root.real + below)
	complete, commands := !rootOutside, map[string]string{}
	hooks := t.hooksIn(dir)
	for _, name := range slices.Sorted(maps.Keys(hooks)) {
		hook := hooks[name]
		commands[name] = "exec " + text.Shell(dir.real+"/"+name) + ` "$@"`
		missing := slices.DeleteFunc([]string{root.real, dir.real, hook.real}, t.present)
		if len(missing) == 0 {
			missing = t.hookNeeds(hook, v.untrusted)
		}
		if len(missing) > 0 {
			commands[name] = t.failsWithout("your git hook "+name, missing)
			complete = false
		}
	}
	if complete {
		return root.real
	}
	return t.generateHooks(below, commands)
}

// hasCredentialConfig reports whether a template has a configuration with something that must stay outside.
func (t *gitTranslator) hasCredentialConfig(template resolved) bool {
	r := &gitConfigReader{builder: t.builder}
	return slices.ContainsFunc(r.read(template.real+"/config", 0, false), func(v gitValue) bool {
		return !t.mayCopy(v) || holdsGitCredential(v.Subsection)
	})
}

// refusingHooks returns hooks that keep any commit from being made or pushed.
func refusingHooks(command string) map[string]string {
	return map[string]string{"prepare-commit-msg": command, "pre-applypatch": command, "pre-push": command}
}

// generateHooks generates a folder with a script for each shell command in its subfolder below.
func (b *builder) generateHooks(below string, commands map[string]string) string {
	root := b.newGitPath()
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		b.generate(root+below+"/"+name, fromGitConfig, []byte("#!/bin/sh\n"+commands[name]+"\n"))
	}
	return root
}

// refuseWithout makes commits fail if one of the user's configuration files was left out. It may have had safeguards.
func (b *builder) refuseWithout(cause error) []git.Setting {
	if cause == nil {
		return nil
	}
	const hint = "correct that file on the host, or set GIT_CONFIG_GLOBAL to another, and start again"
	b.note("git will not commit inside, because sbx left out a configuration: %v; %s", cause, hint)
	hooks := refusingHooks(failure("cannot commit without your git configuration: "+cause.Error(), hint))
	return []git.Setting{gitSetting("core", "hookspath", b.generateHooks("", hooks))}
}

// bringCommand mounts what a command line needs, and returns the command line for the sandbox.
func (t *gitTranslator) bringCommand(v gitValue) string {
	var command string
	switch what := "your git setting " + v.String(); {
	case v.private:
		command = t.failsWithout(what, []string{v.file})
	case holdsGitCredential(v.Value):
		command = failure("cannot run "+what+": it seems to contain a credential, which stays outside the sandbox",
			"use git on the host, or make the command in "+text.Line(v.file)+" read the credential from a file")
	default:
		missing := t.commandNeeds(v)
		if len(missing) == 0 {
			return v.Value
		}
		command = t.failsWithout(what, missing)
	}
	if v.Section == "merge" || v.Section == "filter" && v.Name != "process" {
		return strings.ReplaceAll(command, "%", "%%") // git expands %f and the like
	}
	return command
}

// requireFilters makes git refuse a file whose filter fails. Otherwise git would store the file as it is, for
// instance if the filter cannot reach the network or its key. A required filter needs a command for each direction.
func requireFilters(values []gitValue) (before, after []git.Setting) {
	done := map[string]bool{}
	for _, v := range values {
		if v.Section != "filter" || v.Subsection == "" || done[v.Subsection] {
			continue
		}
		done[v.Subsection] = true
		last := func(name string) string { return lastGitValue(values, "filter."+v.Subsection+"."+name) }
		set := func(name, value string) git.Setting {
			return git.Setting{Key: git.Key{Section: "filter", Subsection: v.Subsection, Name: name}, Value: value}
		}
		switchedOff := slices.ContainsFunc(values, func(other gitValue) bool {
			return other.Section == "filter" && other.Subsection == v.Subsection && other.Value == ""
		})
		if !isGitTrue(last("required")) && !switchedOff {
			before = append(before, set("clean", "cat"), set("smudge", "cat"))
			after = append(after, set("required", "true"))
		}
	}
	return before, after
}

// lfsStorage makes Git LFS fail if it would keep a file's content where the host does not find it.
func (b *builder) lfsStorage(values []gitValue) []git.Setting {
	path := b.inHome(lastGitValue(values, "lfs.storage"))
	if path == "" || b.repo.common == "" {
		return nil
	}
	f, _ := b.leadsOutside(b.repo.common, path)
	if b.writable(f.real) || !f.exists && filepath.IsLocal(path) {
		return nil
	}
	path = cmp.Or(f.real, path)
	command := failure("cannot run Git LFS: the sandbox cannot write to its storage, "+path,
		"run this on the host, and start again: "+b.allowPaths("--write", path))
	key := git.Key{Section: "filter", Subsection: "lfs", Name: "process"}
	return []git.Setting{{Key: key, Value: command}} // git expands nothing in this one
}

// checkOwnSafeguards fails if the repository's own hooks or configuration lead to a safeguard that is not mounted.
// git would skip that without a word, and no setting of sbx's can override the repository's.
func (b *builder) checkOwnSafeguards(users, own []gitValue) error {
	if b.repo.common == "" {
		return nil
	}
	var missing []string
	for _, v := range everyGitValue(own) {
		if v.isOneOf(safeguardKeys) && !b.visible(v.file) && !plan.Under(v.file, b.repo.common) {
			missing = append(missing, v.file)
		} else if v.isOneOf(gitCommandKeys) {
			b.noteOwnCommand(v)
		}
	}
	path := lastGitValue(own, "core.hookspath")
	if global := lastGitValue(users, "core.hookspath"); path == "" && !filepath.IsAbs(b.inHome(global)) {
		path = cmp.Or(global, b.repo.common+"/hooks")
	}
	dir, dirOutside := b.leadsOutside(b.repo.top, path)
	for _, name := range slices.Sorted(maps.Keys(b.hooksIn(dir))) {
		if dirOutside {
			missing = append(missing, dir.real)
		}
		if hook, outside := b.leadsOutside(dir.real, name); outside {
			missing = append(missing, hook.real)
		}
	}
	if missing = slices.DeleteFunc(missing, b.linkToOwnVersion); len(missing) == 0 {
		return nil
	}
	const format = "git would skip the repository's hooks or settings in %s, which is outside the sandbox"
	return fail.New(fail.Failed, format, text.Line(missing[0])).
		WithHint("if they are yours: %s", b.allowPaths("--read", missing...))
}

// noteOwnCommand says so if a command in the repository's configuration needs a file that is not mounted.
func (b *builder) noteOwnCommand(v gitValue) {
	if missing := b.commandNeeds(v); len(missing) > 0 {
		b.note("the repository's %s %s needs %s, which is not in the sandbox; if it is yours, run `%s`", v.Section,
			text.Line(v.Subsection), text.Line(missing[0]), b.allowPaths("--read", missing...))
	}
}
