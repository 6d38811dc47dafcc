package planner

import (
	"path/filepath"
	"strings"
	"testing"

	"sbx/internal/model/plan"
)

func TestToolchainsAreShownWithoutTheirCredentials(t *testing.T) {
	for name, c := range map[string]struct{ path, shown, hidden string }{
		"nvm": {
			".nvm/versions/node/v20.1.0/bin",
			".nvm/versions/node/v20.1.0/lib/node_modules/npm/x",
			".npmrc .nvm/versions/node/v20.1.0/etc/npmrc",
		},
		"npm":   {".npm-global/bin", ".npm-global/lib/node_modules/x/y", ".npm-global/etc/npmrc"},
		"pyenv": {".pyenv/shims", ".pyenv/libexec/pyenv .pyenv/versions/3.12.1/bin/python .pyenv/version", ".pypirc"},
		"rustup": {
			".cargo/bin",
			".cargo/bin/rustup .rustup/toolchains/stable/bin/rustc .rustup/settings.toml",
			".cargo/credentials.toml .cargo/registry/x",
		},
		"mise": {
			".local/share/mise/shims",
			".local/share/mise/installs/go/1.22/bin/go",
			".config/mise/config.toml .local/share/keyrings/login",
		},
		"asdf": {
			".asdf/shims",
			".asdf/installs/ruby/3/bin/ruby .asdf/plugins/ruby/x .tool-versions",
			".gem/credentials",
		},
		"sdkman": {
			".sdkman/candidates/maven/3.9/bin",
			".sdkman/candidates/maven/3.9/boot/x",
			".m2/settings.xml .sdkman/etc/config",
		},
		"conda": {
			"miniconda3/condabin",
			"miniconda3/conda-meta/history miniconda3/bin/python miniconda3/envs/a/bin/python",
			"miniconda3/.condarc",
		},
		"go":     {"sdk/go1.22/bin", "sdk/go1.22/pkg/tool/compile sdk/go1.22/src/fmt/print.go", ".netrc"},
		"gopath": {"go/bin", "go/bin/gopls", "go/src/private/x.go go/pkg/mod/x"},
		"brew": {
			"../brew/bin",
			"../brew/Cellar/jq/1.7/bin/jq ../brew/opt/x",
			"../brew/var/postgres/x ../brew/etc/npmrc",
		},
		"local": {".local/bin", ".local/lib/python3.11/site-packages/x.py", ".local/share/opencode/auth.json"},
		"bin":   {"bin", "bin/notes", "lib/private .ssh/key"},
		"other": {".tool", "", ".tool/credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, file := range strings.Fields(c.shown + " " + c.hidden) {
				f.write(file, "x")
			}
			f.program(c.path + "/tool")
			f.setPath(c.path)
			b := f.build().wants(plan.Read, append(strings.Fields(c.shown), c.path+"/tool")...).
				hides(strings.Fields(c.hidden)...)
			if !strings.HasPrefix(b.getenv("PATH"), f.path(c.path)+":") {
				t.Errorf("PATH is %s", b.getenv("PATH"))
			}
		})
	}
}

func TestNoEntryOfPathOpensTheHome(t *testing.T) {
	f := newFixture(t)
	f.write(".ssh/key", "")
	f.write("src/other/.env", "")
	f.link("bin", ".")
	f.link("tools/bin/home", f.home)
	f.link("tools/bin/key", f.path(".ssh/key"))
	f.link("tools/lib", "..")
	f.setPath(".", "..", "bin", "src", ".ssh", "tools/bin", "/")
	f.build().hides(".ssh/key", "src/other/.env")
}

func TestNothingInTheProjectIsFollowed(t *testing.T) {
	f := newFixture(t)
	private := f.program("private/bin/tool")
	f.link("src/demo/bin/linked", private)
	f.link("src/demo/node_modules/.bin", filepath.Dir(private))
	f.write("src/demo/bin/script", "#!"+private+"\n")
	f.setPath("src/demo/bin", "src/demo/node_modules/.bin")
	for _, command := range []string{"linked", "script", "tool", f.path("src/demo/bin/linked")} {
		f.req.Command = []string{command}
		f.build().hides(private).wants(plan.Write, "src/demo/bin/script")
	}
	f.req.Command = []string{f.write("script", "#!"+private+"\n")}
	f.build().wants(plan.Read, private)
}

func TestALinkOnPathBringsItsInstallation(t *testing.T) {
	f := newFixture(t)
	f.link(".local/bin/aider", f.program(".local/share/uv/tools/aider/bin/aider"))
	f.link(".local/share/uv/tools/aider/bin/python", f.program(".local/share/uv/python/3.12/bin/python3"))
	f.link(".local/bin/tool", f.program("apps/tool-1.2/tool"))
	f.link(".local/bin/mine", f.program("src/other/mine"))
	f.link(".local/bin/dangling", "nowhere")
	f.setPath(".local/bin")
	f.build().
		wants(plan.Read, ".local/share/uv/tools/aider/lib/x", ".local/share/uv/python/3.12/lib/x",
			"apps/tool-1.2/data", "src/other/mine").
		hides(".local/share/uv/credentials/x", "apps/x", "src/other/.env")
}

func TestAProfileLinkOnPathGetsItsRealName(t *testing.T) {
	f := newFixture(t)
	f.program(f.root + "/nix/store/abc-profile/bin/tool")
	f.link(".nix-profile", f.root+"/nix/store/abc-profile")
	f.setPath(".nix-profile/bin")
	b := f.build().wants(plan.Read, f.root+"/nix/store/def-libc/lib/x")
	if !strings.HasPrefix(b.getenv("PATH"), f.root+"/nix/store/abc-profile/bin:") {
		t.Error(b.describe())
	}
}
