package planner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/authority"
	"sbx/internal/model/plan"
	"sbx/internal/model/text"
	"sbx/internal/planner/settings"
	"sbx/internal/workspace/git"
)

// A setting reaches the sandbox unless it can hold a credential or cannot work there. In these lists, a star in the
// middle of a key stands for any subsection, and one at its end for any name.
var (
	// gitSections are those in which git and the tools that it runs keep no credential.
	gitSections = strings.Fields(`add advice alias am apply attr author blame branch bundle checkout clean clone color
		column commit commitgraph committer completion core delta diff difftool fastimport feature fetch filter format
		fsck gc gitflow gpg grep help hook i18n index init interactive lfs log lsrefs mailinfo mailmap maintenance merge
		mergetool notes pack pager pretty promisor protocol pull push rebase receive reftable remote remotes repack
		rerere revert safe secrets sequence showbranch sparse splitindex stash status submodule tag tar trailer transfer
		uploadarchive uploadpack url user versionsort worktree`)
	// hostGitKeys are about the host's logins, services and folders. sbx has its own values for some.
	hostGitKeys = strings.Fields(`credential.* sendemail.* imap.* trace2.* core.askpass core.sshcommand core.gitproxy
		core.fsmonitor remote.*.proxy maintenance.repo safe.directory`)
	// plainHTTPNames are the settings of http that are text and no credential.
	plainHTTPNames = strings.Fields(`version sslversion sslcipherlist pinnedpubkey followredirects postbuffer`)
	// gitFileKeys name a file that git reads.
	gitFileKeys = strings.Fields(`core.excludesfile core.attributesfile commit.template gpg.*.allowedsignersfile
		gpg.*.revocationfile fsck.skiplist fetch.*.skiplist receive.*.skiplist blame.ignorerevsfile mailmap.file
		diff.orderfile format.signaturefile`)
	// gitCommandKeys hold a command line that decides what git stores, accepts or shows.
	gitCommandKeys = strings.Fields(`filter.*.clean filter.*.smudge filter.*.process merge.*.driver diff.*.textconv
		diff.*.command diff.external hook.*.command trailer.*.cmd trailer.*.command gpg.*.defaultkeycommand
		secrets.providers lfs.*.clean lfs.*.smudge lfs.*.path`)
	// gitViewerKeys hold the command line of an editor or a pager.
	gitViewerKeys = strings.Fields(`core.editor sequence.editor core.pager pager.* interactive.difffilter`)

	// credentialWords are parts of the name of a setting that holds a credential.
	credentialWords = strings.Fields(`token passw passphrase secret credential cookie header auth. pass. key.`)
)

// gitTranslator turns the user's git settings into the sandbox's.
type gitTranslator struct {
	*builder
	// scripts is the text of the user's hooks and commands, in lower case.
	scripts string
	leftOut []gitValue
}

func (v gitValue) isOneOf(keys []string) bool {
	return slices.Contains(keys, v.Pattern()) || slices.Contains(keys, v.Section+".*")
}

func (t *gitTranslator) translateAll(values []gitValue) (all []git.Setting) {
	for _, v := range values {
		v.Subsection = withoutLogin(v.Subsection)
		translated := t.translate(v)
		if translated == nil {
			t.leftOut = append(t.leftOut, v)
		}
		all = append(all, translated...)
	}
	return all
}

// reportLeftOut names the settings that were left out. A subsection can hold a credential, and a private file's keys
// are no business of a sandbox's.
func (t *gitTranslator) reportLeftOut() {
	var keys []string
	for _, v := range t.leftOut {
		key := text.Line(v.Pattern())
		if v.private {
			key = "the text in " + text.Line(t.short(v.file))
		}
		if key != "safe.directory" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		t.leaveOut("of git's configuration, what may hold a credential or cannot work inside: %s",
			strings.Join(keys, ", "))
	}
}

// translate returns what a setting becomes in the sandbox, or nil.
func (t *gitTranslator) translate(v gitValue) []git.Setting {
	switch key := v.Pattern(); {
	case v.isOneOf(hostGitKeys) || holdsGitCredential(v.Subsection):
		return nil
	case key == "includeif.*.path":
		return v.with(t.gitFile([]byte(git.Format(t.translateAll(v.included)))))
	case key == "core.hookspath":
		return v.with(t.bringHooks(v, ""))
	case key == "init.templatedir":
		return v.with(t.bringHooks(v, "/hooks"))
	case key == "gpg.program" || key == "gpg.*.program":
		return v.with(t.signingProgram(v))
	case key == "user.signingkey":
		return v.with(t.signingKey(v))
	case v.isOneOf(gitCommandKeys):
		return v.with(t.bringCommand(v))
	case v.isOneOf(gitFileKeys):
		return v.with(t.bringFile(v))
	case v.Section == "http" && v.Name == "sslcainfo":
		return t.bringRoots(v)
	case v.Section == "url" || v.Name == "url" || v.Name == "pushurl":
		v.Value = withoutLogin(v.Value)
	}
	if !t.mayCopy(v) || !t.worksInside(v) {
		return nil
	}
	return v.with(v.Value)
}

func holdsGitCredential(value string) bool {
	return settings.Redact(value) != value || hasInlinePassword(value)
}

// hasInlinePassword recognizes the passwords on a command line of openssl, which many filters use.
func hasInlinePassword(command string) bool {
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(command))
	for i, word := range words {
		password, found := strings.CutPrefix(word, "pass:")
		if i > 0 && strings.EqualFold(words[i-1], "-k") && strings.Contains(command, "openssl") {
			password, found = word, true
		}
		if found && !strings.HasPrefix(password, "$") {
			return true
		}
	}
	return false
}

// withoutLogin removes the user and password from a URL for HTTP that a text has. A rule for that URL then still
// leads to the same server.
func withoutLogin(s string) string {
	before, rest, _ := strings.Cut(s, "://")
	authority, _, _ := strings.Cut(rest, "/")
	isHTTP := strings.HasSuffix(before, "http") || strings.HasSuffix(before, "https")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && isHTTP {
		return before + "://" + rest[at+1:]
	}
	return s
}

func isGitSwitch(value string) bool {
	return !isGitTrue(value) || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

func namesCredential(name string) bool {
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(name+".", word) })
}

// mayCopy reports whether a value is known to be no credential.
func (t *gitTranslator) mayCopy(v gitValue) bool {
	known := slices.Contains(gitSections, v.Section)
	switch key := v.String(); {
	case v.private && !v.denied && (key == "user.name" || key == "user.email"):
		name := filepath.Base(v.file)
		return strings.Contains(name, "gitconfig") || filepath.Base(filepath.Dir(v.file)) == "git"
	case v.private:
		return known && isGitSwitch(v.Value) || key == "gpg.format" && signers[v.Value] != ""
	case isGitSwitch(v.Value):
		return true
	case holdsGitCredential(v.Value):
		return false
	case v.Section == "http":
		return slices.Contains(plainHTTPNames, v.Name) || strings.Trim(v.Value, "0123456789") == ""
	case v.Section == "alias":
		// An alias that runs a shell, sets an option with -c or contains a URL may hold a token.
		return !strings.HasPrefix(v.Value, "!") && !strings.HasPrefix(v.Value, "-c") &&
			!strings.Contains(v.Value, "://")
	case namesCredential(v.Name) && v.Section != "color" && v.Section != "trailer":
		return false
	}
	// Another tool's section can hold anything, so it takes a hook or a filter that reads the key.
	return known || strings.Contains(t.scripts, strings.ToLower(v.String()))
}

func (t *gitTranslator) worksInside(v gitValue) bool {
	switch {
	case v.Section == "url":
		// Without an agent, a rule that only switches to ssh would break what works over HTTPS.
		server, overSSH := git.ParseSSHURL(v.Subsection)
		sameHost := strings.HasPrefix(v.Value+"/", "https://"+server.Host+"/")
		return !overSSH || !sameHost || t.hasSSHAgent()
	case v.isOneOf(gitViewerKeys) && !isGitSwitch(v.Value):
		// An editor that must be told to wait opens a window.
		words := strings.Fields(v.Value)
		opensWindow := v.Name == "editor" && (slices.Contains(words, "--wait") || slices.Contains(words, "-w"))
		return !opensWindow && len(words) > 0 && t.visible(t.lookPath(t.inHome(words[0])).real)
	}
	return true
}

// bringFile makes the file that a setting names available in the sandbox, and returns its path there.
func (t *gitTranslator) bringFile(v gitValue) string {
	path := t.inHome(v.Value)
	f, _ := t.host.walk(path)
	switch {
	case !filepath.IsAbs(path) || !f.isFile():
		return v.copyable()
	case t.visible(t.host.find(path).real):
		return f.real
	case !v.untrusted || isGitFileName(f.real):
		if data := t.load(f); data != nil {
			return t.gitFile(data)
		}
	}
	remedy := "if it is yours, run `" + t.allowPaths("--read", f.real) + "`"
	if t.holdsCredentials(f) {
		remedy = "it holds credentials"
	}
	t.note("git's %s has no effect inside, because sbx does not mount %s by itself; %s",
		text.Line(v.String()), text.Line(f.real), remedy)
	return os.DevNull
}

// copyable returns the value, or "" if it must stay outside.
func (v gitValue) copyable() string {
	if v.private {
		return ""
	}
	return v.Value
}

// isGitFileName limits which files a sandbox-writable configuration can have copied into the sandbox.
func isGitFileName(path string) bool {
	name := strings.TrimPrefix(path[strings.LastIndexByte(path, '/')+1:], ".")
	return strings.HasPrefix(name, "gitignore") || name == "gitattributes" || name == "gitmessage" ||
		name == "allowed_signers" ||
		strings.HasSuffix(path, "/git/ignore") || strings.HasSuffix(path, "/git/attributes")
}

// bringRoots translates http.sslCAInfo. git must also trust the sandbox's own certificate authority.
func (t *gitTranslator) bringRoots(v gitValue) []git.Setting {
	roots := certificatesIn(t.load(t.host.find(t.inHome(v.Value))))
	if len(roots) == 0 {
		return nil
	}
	if t.plan.Authority != nil {
		roots = append(roots, authority.PEM(t.plan.Authority)...)
	}
	return v.with(t.gitFile(roots))
}

// credentialHelpers makes git send a token's placeholder as its password, which the gateway then replaces.
func (b *builder) credentialHelpers() []git.Setting {
	var entries []git.Setting
	for _, secret := range b.plan.AllSecrets() {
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
