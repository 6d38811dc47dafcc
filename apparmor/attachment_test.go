package apparmor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func hostWith(t *testing.T, files map[string]string) Host {
	t.Helper()
	host := Host{Dir: t.TempDir(), Kernel: t.TempDir()}
	for name, content := range files {
		path := filepath.Join(host.Dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return host
}

func TestAConflictIsFoundHoweverItIsWritten(t *testing.T) {
	for content, want := range map[string]bool{
		"profile bwrap /usr/bin/bwrap flags=(unconfined) {\n userns,\n}\n":                 true,
		"abi <abi/4.0>,\ninclude <tunables/global>\n/usr/bin/bwrap {\n}\n":                 true,
		"profile /usr/bin/bwrap (complain){\n}\n":                                          true,
		"profile \"b wrap\" \"/usr/bin/bwrap\"\r\n{\r\n}\r\n":                              true,
		"profile b /{,usr/}bin/bwrap {}\n":                                                 true,
		"profile b /usr/bin/{flatpak,bwr[a-z]p} {\n}\n":                                    true,
		"@{exec_path} = @{bin}/bwrap\nprofile b @{exec_path} flags=(complain) {\n}\n":      true,
		"profile a /bin/a {\n /x/{y,z} r,\n}\nprofile b /usr/bin/bwrap {\n}\n":             true,
		"# profile bwrap /usr/bin/bwrap {\n":                                               false,
		"profile flatpak /usr/bin/flatpak {\n /usr/bin/bwrap ix,\n}\n":                     false,
		"profile a /bin/a {\n profile b /usr/bin/bwrap {\n }\n}\n":                         false,
		"@{helper} = /usr/bin/bwrap\nprofile bwrap {\n}\n":                                 false,
		"profile b /usr/local/bin/bwrap {\n}\n":                                            false,
		"profile everything /** {\n}\n":                                                    false,
		"@{loop} = @{loop}@{loop} @{loop}\nprofile b @{loop} {\n}\nprofile c /usr/(b {}\n": false,
	} {
		host := hostWith(t, map[string]string{
			"other": content, "tunables/multiarch.d/bin": "@{bin}=/{,usr/}{,s}bin/\n",
		})
		if got := host.Conflict(ForBwrap(packagedInit)); (got != "") != want {
			t.Errorf("conflict %q in:\n%s", got, content)
		}
	}
}

func TestFilesThatAppArmorSkipsDoNotConflict(t *testing.T) {
	const profile = "profile bwrap /usr/bin/bwrap {\n}\n"
	host := hostWith(t, map[string]string{
		"off": profile, "disable/off": "", "bwrap.dpkg-old": profile, "bwrap~": profile,
		"sbx-bwrap": profile, "local/x": profile,
	})
	if got := host.Conflict(ForBwrap(packagedInit)); got != "" {
		t.Errorf("%s is reported as a conflict", got)
	}
}

func TestFilesThatSbxDidNotWriteAreLeftAlone(t *testing.T) {
	host := hostWith(t, map[string]string{"sbx": "# mine\n", "by-hand": "/usr/bin/bwrap {\n}\n"})
	for profile, file := range map[Profile]string{ForInit(packagedInit): "sbx", ForBwrap(packagedInit): "by-hand"} {
		path := filepath.Join(host.Dir, file)
		if err := host.Install(profile); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("installing %s: %v, want an error that names %s", profile.Name, err, path)
		}
		if removed, err := host.Remove(profile); removed || err != nil || !exists(path) {
			t.Errorf("removing %s: %v, %v", profile.Name, removed, err)
		}
	}
}

func TestAProfileAttachesToItsProgramAlone(t *testing.T) {
	const path = "/home/zoë/my tools/libexec/sbx/sbx-init"
	profile := ForInit(path)
	content, err := profile.Text()
	if err != nil || !strings.HasPrefix(content, marker) {
		t.Fatalf("%v:\n%s", err, content)
	}
	if !attaches(content, nil, path) || attaches(content, nil, packagedInit) {
		t.Errorf("the profile attaches to the wrong program:\n%s", content)
	}
	if profile.Name == ForInit(packagedInit).Name {
		t.Error("two installs share a name")
	}
	for _, bad := range []string{"/opt/*/sbx-init", "/a\" {}\n/b", "/@{HOME}/sbx-init", `/a\052`} {
		if _, err := ForInit(bad).Text(); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func FuzzAttaches(f *testing.F) {
	f.Add("@{a} = /usr/bin\nprofile b @{a}/bwrap flags=(x) {\n}\n")
	f.Fuzz(func(t *testing.T, content string) {
		if attaches(content, nil, bwrapPath) && !strings.Contains(content, "{") {
			t.Error("a file without a profile attaches")
		}
	})
}
