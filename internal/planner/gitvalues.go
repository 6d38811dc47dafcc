package planner

import (
	"bytes"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/workspace/gitconfig"
	"sbx/policies"
)

// plainGitKeys name the variables that say how the user likes git to behave, and cannot
// hold a credential. All else stays outside, such as credential.*, http.* and sendemail.*.
var plainGitKeys = []string{
	"user.name", "user.email", "user.useconfigonly", "author.*", "committer.*", "init.defaultbranch",
	"core.autocrlf", "core.eol", "core.safecrlf", "core.whitespace", "core.quotepath", "core.abbrev", "core.commentchar",
	"push.default", "push.autosetupremote", "push.followtags", "pull.rebase", "pull.ff", "fetch.prune", "fetch.prunetags",
	"merge.conflictstyle", "merge.ff", "rebase.*", "rerere.*", "branch.autosetupmerge", "branch.autosetuprebase", "branch.sort",
	"tag.sort", "diff.algorithm", "diff.renames", "diff.colormoved", "commit.verbose", "commit.cleanup", "format.signoff",
	"submodule.recurse", "color.*", "advice.*", "log.date", "i18n.*", "filter.lfs.*",
}

var signingGitKeys = []string{"commit.gpgsign", "tag.gpgsign", "gpg.format", "user.signingkey", "gpg.ssh.allowedsignersfile"}

// carry returns what a variable becomes inside.
func (r *gitConfigReader) carry(v gitValue) []gitconfig.Entry {
	key := v.Key()
	keep := slices.ContainsFunc(plainGitKeys, func(pattern string) bool { return policies.MatchesName(pattern, key) })
	switch {
	case key == "core.excludesfile" || key == "core.attributesfile" || key == "commit.template":
		return r.carryFile(v)
	case slices.Contains(signingGitKeys, key):
		r.signing[key] = v
	case v.Section == "alias":
		// One that runs a shell, sets a variable or names an address may hold a token.
		keep = !strings.HasPrefix(v.Value, "!") && !strings.HasPrefix(v.Value, "-c") && !strings.Contains(v.Value, "://")
	case v.Section == "url":
		keep = r.carriesURL(v.Subsection) && !strings.Contains(strings.TrimPrefix(strings.TrimPrefix(v.Value, "ssh://"), "git@"), "@")
	}
	if keep {
		return []gitconfig.Entry{v.Entry}
	}
	return nil
}

// carriesURL reports whether an address to rewrite others to has no credential in it, and can work inside.
func (r *gitConfigReader) carriesURL(url string) bool {
	if rest, isSSH := strings.CutPrefix(strings.TrimPrefix(url, "ssh://"), "git@"); isSSH {
		return r.hasSSHAgent() && !strings.Contains(rest, "@")
	}
	return !strings.ContainsAny(url, "@?")
}

func (b *builder) hasSSHAgent() bool {
	return b.env["SSH_AUTH_SOCK"] != "" && len(b.plan.Network.HostSockets) > 0
}

// carryFile brings along the file that a variable names.
func (r *gitConfigReader) carryFile(v gitValue) []gitconfig.Entry {
	f := r.host.find(r.inHome(v.Value))
	switch {
	case !f.isFile():
		return nil
	case r.visible(f.real):
		v.Value = f.real
	case v.tainted && !isGitFileName(f.real):
		return nil
	default:
		v.Value = r.gitFile(r.load(f))
	}
	return []gitconfig.Entry{v.Entry}
}

// isGitFileName bounds what a configuration that a sandbox could have written may bring in.
func isGitFileName(path string) bool {
	name := strings.TrimPrefix(path[strings.LastIndexByte(path, '/')+1:], ".")
	return strings.HasPrefix(name, "gitignore") || name == "gitattributes" || name == "gitmessage" ||
		strings.HasSuffix(path, "/git/ignore") || strings.HasSuffix(path, "/git/attributes") || name == "allowed_signers"
}

// signatures carries the signing of commits along where it can work: with a key that the ssh agent holds.
func (r *gitConfigReader) signatures() []gitconfig.Entry {
	var entries []gitconfig.Entry
	if signers, set := r.signing["gpg.ssh.allowedsignersfile"]; set {
		entries = r.carryFile(signers)
	}
	key := r.signing["user.signingkey"]
	if key.Value = r.publicKey(key.Value); key.Value == "" || !r.hasSSHAgent() {
		return entries
	}
	entries = append(entries, key.Entry)
	for _, name := range []string{"gpg.format", "commit.gpgsign", "tag.gpgsign"} {
		if v, set := r.signing[name]; set {
			entries = append(entries, v.Entry)
		}
	}
	return entries
}

// publicKey returns user.signingKey as a literal ssh key, or "". It never opens a private key's file.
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

// credentialHelpers make git offer a token's placeholder as its password, which the gateway then replaces.
func (b *builder) credentialHelpers() []gitconfig.Entry {
	var entries []gitconfig.Entry
	for _, secret := range b.plan.Secrets {
		if secret.As != plan.AsInject || !strings.EqualFold(secret.Header, "Authorization") {
			continue
		}
		helper := `!f() { printf 'username=x-access-token\npassword=%s\n' ` + secret.Placeholder + "; }; f"
		for _, host := range secret.Hosts {
			entries = append(entries, gitconfig.Entry{Section: "credential", Subsection: "https://" + host, Name: "helper", Value: helper})
		}
	}
	return entries
}
