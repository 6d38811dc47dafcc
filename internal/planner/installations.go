package planner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"sbx/internal/model/plan"
	"sbx/internal/planner/scrub"
)

// A store is a folder that a package manager fills with programs and nothing
// of the user's, so it is shown whole. These are the ends of their paths.
var stores = []string{
	"/nix/store", "/gnu/store", "/uv/tools", "/uv/python", "/pipx/venvs", "/mise/installs", "/.asdf/installs",
	"/.nvm/versions", "/nvm/versions", "/fnm/node-versions", "/.fnm/node-versions", "/.pyenv/versions", "/.rbenv/versions",
	"/.sdkman/candidates", "/.rustup/toolchains", "/lib/node_modules", "/global/node_modules",
}

// prefixParts is what programs look for beside their bin. It lacks etc, var
// and share, where ~/.local, npm and Homebrew keep credentials and data.
var prefixParts = []string{"lib", "lib64", "libexec"}

// A layout is a kind of installation, known by a file in its prefix.
type layout struct {
	marker string
	parts  []string
}

var layouts = []layout{
	{"pyvenv.cfg", []string{"bin", "pyvenv.cfg", "include", "share"}},
	{"conda-meta", []string{"bin", "condabin", "conda-meta", "include", "share", "ssl", "envs", "etc/profile.d", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"}},
	{"Cellar", []string{"bin", "sbin", "Cellar", "Caskroom", "opt", "include", "share", "etc/openssl@3", "etc/ca-certificates"}},
	{"pkg/tool", []string{"bin", "api", "pkg", "src", "misc", "go.env", "VERSION"}},
	{"lib/jvm.cfg", []string{"bin", "conf", "include", "jmods", "release"}},
	{"bin/m2.conf", []string{"bin", "boot", "conf/logging"}},
	{"include/node", []string{"bin", "include", "share"}},
	// Version managers, whose shims run a program from beside them.
	{"shims", []string{"bin", "shims", "versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d", "nodenv.d"}},
	{"tools/image", []string{"tools", "layout.v4"}},
}

// showInstallation shows the store that holds a real path, if there is one.
func (b *builder) showInstallation(path string) bool {
	root := ""
	for _, store := range stores {
		if at := strings.Index(path+"/", store+"/"); at >= 0 && (root == "" || at+len(store) < len(root)) {
			root = path[:at+len(store)]
		}
	}
	switch {
	case root == "":
		return false
	case b.visible(root):
		return true
	case !b.offer(b.host.find(root), pathOrigin):
		return false
	}
	if strings.HasSuffix(root, "/uv/tools") || strings.HasSuffix(root, "/pipx/venvs") {
		for _, venv := range names(b.host.find(root).list(), dirOrFile) {
			b.showExecutable(b.host.find(root, venv, "bin/python"))
		}
	}
	if strings.Contains(root, "node") || strings.Contains(root, "nvm") || strings.HasSuffix(root, "/installs") {
		b.maskNpmrc(path)
	}
	return true
}

// maskNpmrc hides the file in which `npm config --global` keeps tokens, beside a bin in a store.
func (b *builder) maskNpmrc(path string) {
	if prefix, _, found := strings.Cut(path+"/", "/bin/"); found {
		if f := b.host.find(prefix, "etc/npmrc"); f.isFile() && b.visible(f.real) {
			b.add(plan.Mount{Kind: plan.File, Target: f.real, Origin: pathOrigin})
		}
	}
}

// showPrefix shows the parts of the folder above a bin that its programs need.
func (b *builder) showPrefix(prefix string) {
	if plan.Under(b.home.real, prefix) || slices.Contains(b.prefixes, prefix) {
		return
	}
	b.prefixes = append(b.prefixes, prefix)
	b.offerBelow(prefix, prefixParts...)
	if b.host.tainted(prefix) {
		return
	}
	for _, l := range layouts {
		if b.host.find(prefix, l.marker).exists {
			b.offerBelow(prefix, l.parts...)
		}
	}
	if b.host.find(prefix, "pyvenv.cfg").exists {
		b.showExecutable(b.host.find(prefix, "bin/python"))
	}
	if b.host.find(prefix, "shims").exists {
		b.showChosenVersions()
	}
	if b.host.find(prefix, "bin/rustup").exists {
		b.showRustup()
	}
}

func (b *builder) offerBelow(dir string, parts ...string) {
	for _, part := range parts {
		b.offer(b.host.find(dir, part), pathOrigin)
	}
}

func (b *builder) showRustup() {
	home := b.host.find(cmp.Or(b.req.getenv("RUSTUP_HOME"), b.home.real+"/.rustup"))
	b.offerBelow(home.real, "toolchains", "settings.toml")
	if home.isDir() && home.real != b.home.real+"/.rustup" {
		b.setDefault("RUSTUP_HOME", home.real)
	}
}

// showChosenVersions tells shims which versions the user has chosen. The file
// of mise's may hold variables too, so only its tools come along.
func (b *builder) showChosenVersions() {
	b.offerBelow(b.home.real, ".tool-versions")
	config := cmp.Or(b.req.getenv("XDG_CONFIG_HOME"), b.home.real+"/.config")
	if f := b.host.find(filepath.Join(config, "mise/config.toml")); f.isFile() && b.env["MISE_SYSTEM_CONFIG_FILE"] == "" {
		if tools := scrub.Only("config.toml", b.load(f), "tools"); tools != nil {
			b.generate("/etc/mise/config.toml", fromPath, tools)
			b.env["MISE_SYSTEM_CONFIG_FILE"] = "/etc/mise/config.toml"
		}
	}
}
