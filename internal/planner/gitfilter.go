package planner

import (
	"bytes"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/git"
)

// harmlessGitKeys are the settings that express the user's preferences and cannot hold a credential. Others, such as
// credential.*, http.* and sendemail.*, are not passed to the sandbox.
var harmlessGitKeys = []string{
	"user.name", "user.email", "user.useconfigonly", "author.*", "committer.*", "init.defaultbranch",
	"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev",
	"core.commentchar", "push.default", "push.autosetupremote", "push.followtags", "pull.rebase", "pull.ff",
	"fetch.prune", "fetch.prunetags", "merge.conflictstyle", "merge.ff", "rebase.*", "rerere.*",
	"branch.autosetupmerge", "branch.autosetuprebase", "branch.sort", "tag.sort",
	"diff.algorithm", "diff.renames", "diff.colormoved", "commit.verbose", "commit.cleanup", "format.signoff",
	"submodule.recurse", "color.*", "advice.*", "log.date", "i18n.*", "filter.lfs.*",
}

var signingGitKeys = []string{
	"commit.gpgsign", "tag.gpgsign", "gpg.format", "user.signingkey", "gpg.ssh.allowedsignersfile",
}

// filter returns what a setting becomes in the sandbox, which is nothing unless it is known to be harmless.
func (r *gitConfigReader) filter(v gitValue) []git.Setting {
	key := v.String()
	keep := matchesAnyName(harmlessGitKeys, key)
	switch {
	case key == "core.excludesfile" || key == "core.attributesfile" || key == "commit.template":
		return r.copyNamedFile(v)
	case slices.Contains(signingGitKeys, key):
		r.signing[key] = v
	case v.Section == "alias":
		// An alias that runs a shell, sets an option with -c or contains a URL may hold a token.
		keep = !strings.HasPrefix(v.Value, "!") && !strings.HasPrefix(v.Value, "-c") &&
			!strings.Contains(v.Value, "://")
	case v.Section == "url":
		replaced := strings.TrimPrefix(strings.TrimPrefix(v.Value, "ssh://"), "git@")
		keep = r.allowsURL(v.Subsection) && !strings.Contains(replaced, "@")
	}
	if keep {
		return []git.Setting{v.Setting}
	}
	return nil
}

// allowsURL reports whether the base of a url.*.insteadOf rule has no credential in it, and can work in the sandbox.
func (r *gitConfigReader) allowsURL(url string) bool {
	if rest, isSSH := strings.CutPrefix(strings.TrimPrefix(url, "ssh://"), "git@"); isSSH {
		return r.hasSSHAgent() && !strings.Contains(rest, "@")
	}
	return !strings.ContainsAny(url, "@?")
}

func (b *builder) hasSSHAgent() bool {
	return b.env["SSH_AUTH_SOCK"] != "" && len(b.plan.Network.HostSockets) > 0
}

// copyNamedFile makes the file that a setting names available in the sandbox, and adjusts the setting.
func (r *gitConfigReader) copyNamedFile(v gitValue) []git.Setting {
	f := r.host.find(r.inHome(v.Value))
	switch {
	case !f.isFile():
		return nil
	case r.visible(f.real):
		v.Value = f.real
	case v.sandboxWritable && !isGitFileName(f.real):
		return nil
	default:
		v.Value = r.gitFile(r.load(f))
	}
	return []git.Setting{v.Setting}
}

// isGitFileName limits which files a sandbox-writable configuration can have copied into the sandbox.
func isGitFileName(path string) bool {
	name := strings.TrimPrefix(path[strings.LastIndexByte(path, '/')+1:], ".")
	return strings.HasPrefix(name, "gitignore") || name == "gitattributes" || name == "gitmessage" ||
		name == "allowed_signers" ||
		strings.HasSuffix(path, "/git/ignore") || strings.HasSuffix(path, "/git/attributes")
}

// signatures returns the settings for signing commits, if that can work: with a key that the ssh agent holds.
func (r *gitConfigReader) signatures() []git.Setting {
	var entries []git.Setting
	if signers, set := r.signing["gpg.ssh.allowedsignersfile"]; set {
		entries = r.copyNamedFile(signers)
	}
	key := r.signing["user.signingkey"]
	key.Value = r.publicKey(key.Value)
	if key.Value == "" || !r.hasSSHAgent() {
		return entries
	}
	entries = append(entries, key.Setting)
	for _, name := range []string{"gpg.format", "commit.gpgsign", "tag.gpgsign"} {
		if v, set := r.signing[name]; set {
			entries = append(entries, v.Setting)
		}
	}
	return entries
}

// publicKey returns user.signingKey as a literal ssh key, or "". It never opens a private key file.
func (r *gitConfigReader) publicKey(value string) string {
	key := strings.TrimPrefix(value, "key::")
	if path := r.inHome(value); strings.HasPrefix(path, "/") {
		line, _, _ := bytes.Cut(r.load(r.host.find(strings.TrimSuffix(path, ".pub")+".pub")), []byte("\n"))
		key = strings.TrimSpace(string(line))
	}
	if strings.HasPrefix(key, "ssh-") || strings.HasPrefix(key, "ecdsa-") || strings.HasPrefix(key, "sk-") {
		return "key::" + key
	}
	return ""
}

// credentialHelpers makes git send a token's placeholder as its password, which the gateway then replaces.
func (b *builder) credentialHelpers() []git.Setting {
	var entries []git.Setting
	for _, secret := range b.plan.Secrets {
		if secret.As != plan.AsInject || !strings.EqualFold(secret.Header, "Authorization") {
			continue
		}
		helper := `!f() { printf 'username=x-access-token\npassword=%s\n' ` + secret.Placeholder + "; }; f"
		for _, host := range secret.Hosts {
			key := git.Key{Section: "credential", Subsection: "https://" + host, Name: "helper"}
			entries = append(entries, git.Setting{Key: key, Value: helper})
		}
	}
	return entries
}
