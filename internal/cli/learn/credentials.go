package learn

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// credentialPlaces hold keys, tokens, logins, or histories of commands that may contain them.
// Relative paths are relative to the home.
const credentialPlaces = `
	.ssh .gnupg .pki .password-store .local/share/keyrings .local/share/kwalletd .config/sops .config/age .config/op
	.config/Bitwarden .config/1Password .config/keepassxc .Xauthority .ICEauthority
	.aws .azure .config/gcloud .boto .s3cfg .oci .kube .docker .config/containers .config/doctl .config/hcloud
	.config/helm .config/rclone .config/openstack .fly .terraform.d .terraformrc .pulumi .vault-token .config/.wrangler
	.netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli .config/hub .npmrc .yarnrc.yml .pypirc
	.cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .m2/settings-security.xml
	.gradle/gradle.properties .composer/auth.json .config/composer/auth.json .cache/huggingface/token .pgpass .my.cnf
	.mozilla .config/mozilla .librewolf .thunderbird .config/google-chrome .config/google-chrome-beta .config/chromium
	.config/BraveSoftware .config/microsoft-edge .config/vivaldi .config/opera .var/app snap
	.config/Code .config/Slack .config/Signal .config/discord .local/share/fish
	/etc/shadow /etc/gshadow /etc/ssl/private /etc/credstore /etc/credstore.encrypted /etc/krb5.keytab
	/etc/apt/auth.conf /etc/apt/auth.conf.d /etc/NetworkManager/system-connections /etc/wireguard
	/run/secrets /run/credentials /run/user`

// shellPlaces are shell start-up files, in which people export keys.
const shellPlaces = ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .config/fish"

// credentialNames are patterns for the names of files that hold credentials, in any folder.
const credentialNames = `
	id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk ssh_host_*_key
	.env .env.local .env.production .envrc .netrc .npmrc .pypirc .pgpass .git-credentials
	credentials .credentials *credentials.json credentials.toml credentials.y*ml *creds.json auth.json
	token .token *-token token.json secrets.json secrets.y*ml service-account*.json kubeconfig *.kdbx *.tfstate
	.*_history krb5cc_* key4.db logins.json cookies.sqlite login?data`

// existing returns the listed paths that exist on this host. If one of them, or an entry in it,
// is a symlink, as dotfile managers create, the target is included too.
func existing(places, home string) []string {
	var found []string
	for place := range strings.FieldsSeq(places) {
		if !filepath.IsAbs(place) {
			place = filepath.Join(home, place)
		}
		if _, err := os.Stat(place); err != nil {
			continue
		}
		found = append(found, withReal(place)...)
		entries, _ := os.ReadDir(place)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				found = append(found, withReal(filepath.Join(place, entry.Name()))...)
			}
		}
	}
	return found
}

// looksSecret guesses from its name and mode whether a file holds credentials. The mode
// tells a private key from a bundle of public certificates, which is also a .pem but world-readable.
func looksSecret(path string, entry fs.DirEntry) bool {
	name := strings.ToLower(entry.Name())
	byName := slices.ContainsFunc(strings.Fields(credentialNames), func(pattern string) bool {
		matches, _ := filepath.Match(pattern, name)
		return matches
	})
	ifPrivate := strings.Contains(path, "/.") || strings.HasPrefix(path, "/etc/") ||
		slices.Contains([]string{".pem", ".key", ".p12", ".pfx", ".jks", ".ovpn"}, filepath.Ext(name))
	if !byName && !ifPrivate {
		return false
	}
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && (byName || info.Mode()&0o044 == 0)
}

// withReal returns path, followed by its real path if that differs.
func withReal(path string) []string {
	if onHost, err := filepath.EvalSymlinks(path); err == nil && onHost != path {
		return []string{path, onHost}
	}
	return []string{path}
}
