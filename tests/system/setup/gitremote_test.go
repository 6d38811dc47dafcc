//go:build system

package setup_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path"
	"strings"
	"sync"
	"testing"

	"sbx/tests/bed"
)

func TestGitPushesOverSSHAfterOneStep(t *testing.T) {
	t.Parallel()
	host, dir := bed.NewHost(t, "forge.example"), t.TempDir()
	hostKey := bed.Root(t).Sh(`mkdir -p /run/sshd; ssh-keygen -qt ed25519 -N '' -f "$1/key"; cat "$1/key.pub"`,
		dir).OK().Out()
	bed.Begin(t, exec.Command("ip", "netns", "exec", "remote", "/usr/sbin/sshd", "-De", "-f", "/dev/null",
		"-h", dir+"/key", "-o", "ListenAddress="+host.At(2222), "-o", "PidFile=none")).WaitFor("listening")
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		u.Write(".ssh/known_hosts", "[forge.example]:2222 "+hostKey+"\n")
		u.Write(".ssh/config", "Host work\nHostName forge.example\nPort 2222\nIdentityFile ~/.ssh/work\n"+
			"IdentitiesOnly yes\nHost canary\nHostName canary.example\n")
		socket := u.Path(".ssh/agent.sock")
		bed.Begin(t, u.Command("ssh-agent", "-D", "-a", socket)).WaitFor("SSH_AUTH_SOCK")
		u.Env = []string{"SSH_AUTH_SOCK=" + socket}
		p := gitProject(u, "", `ssh-keygen -qt ed25519 -N '' -f ~/.ssh/work; ssh-add -q ~/.ssh/work
			cp ~/.ssh/work.pub ~/.ssh/authorized_keys; git init -q --bare ~/remote; git remote add origin work:remote
			global gpg.format ssh; global user.signingKey '~/.ssh/work.pub'; global commit.gpgSign true
			global gpg.ssh.program /opt/manager/ssh-sign`)
		const command = "sbxctl allow demo --use ssh-agent forge.example:2222"
		p.Sh(gitCommit).Fails().Has("sbx: cannot sign", "--use ssh-agent")
		p.Sh(`git push -q origin main`).Fails().Has("start again: "+command+"\n", "ssh agent: "+command+"\n")
		u.Sh(command).OK()
		p.Sh(gitCommit+`; git push -q origin main; cat /etc/ssh/ssh_config`).OK().Lacks("canary", "hint")
		u.Sh(`git -C remote cat-file commit main`).Has("BEGIN SSH SIGNATURE")
	})
}

// gitLFSServer serves git and Git LFS on the hosts that GitHub uses. Only github.com may see the token.
func gitLFSServer(t *testing.T, root, token string) {
	var objects sync.Map
	repositories := bed.GitServer(root)
	const uploads, downloads = "github-cloud.s3.amazonaws.com", "github-cloud.githubusercontent.com"
	hosts := map[string]string{"upload": uploads, "download": downloads, "verify": "lfs.github.com"}
	serve := func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case r.Host != "github.com" && r.Header.Get("Authorization") != "RemoteAuth signed":
			t.Errorf("%s got the header %q", r.Host, r.Header.Get("Authorization"))
		case r.Host == uploads:
			data, _ := io.ReadAll(r.Body)
			objects.Store(path.Base(r.URL.Path), string(data))
		case r.Host == downloads:
			data, _ := objects.Load(path.Base(r.URL.Path))
			fmt.Fprint(w, data)
		case r.Host == "lfs.github.com":
		case password != token:
			w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/objects/batch"):
			var batch struct {
				Objects []map[string]any `json:"objects"`
			}
			_ = json.NewDecoder(r.Body).Decode(&batch)
			for _, object := range batch.Objects {
				actions := map[string]any{}
				for name, host := range hosts {
					actions[name] = map[string]any{
						"href":   fmt.Sprintf("https://%s/alambic/media/%s", host, object["oid"]),
						"header": map[string]string{"Authorization": "RemoteAuth signed"},
					}
				}
				object["actions"] = actions
			}
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			_ = json.NewEncoder(w).Encode(batch)
		case strings.Contains(r.URL.Path, "/info/lfs/"):
			http.NotFound(w, r)
		default:
			repositories.ServeHTTP(w, r)
		}
	}
	bed.NewHost(t, "github.com", "lfs.github.com", uploads, downloads).Serve(http.HandlerFunc(serve))
}

func TestGitLFSWorksOnBothSides(t *testing.T) {
	t.Parallel()
	bed.Need(t, "git-lfs")
	const token = "ghp_the_real_token"
	served := t.TempDir()
	gitLFSServer(t, served, token)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		bed.Root(t).Run("git", "init", "-q", "--bare", "-b", "main", served+"/"+u.Name+".git").OK()
		pushTo := func(repositories string) string {
			return "use = [\"github\"]\nnetwork {\ngit \"github.com\" { push = [" + repositories + "] }\n}"
		}
		p := gitProject(u, pushTo(`"*"`), `git lfs install; git lfs track '*.bin'
			global credential.helper '!echo username=ada; echo password=`+token+`; :'
			git remote add origin "https://github.com/$USER.git"
			echo "host $USER" > a.bin; git add .; git commit -qm host; git push -qu origin main
			rm -r .git/lfs/objects`)
		p.SetSecret("GH_TOKEN", token)
		p.Sh(`git status -s; rm a.bin; git checkout -q a.bin; cat a.bin
			echo "inside $USER" > b.bin; git add b.bin; git commit -qm inside; git push -q > /dev/null`).
			OK().Prints("host "+u.Name).Lacks("held", "denied", "protected")
		p.Outside(`git status -s; git lfs fsck; git cat-file -p HEAD:b.bin | head -c 7; echo
			git clone -q "https://github.com/$USER.git" ~/clone; cat ~/clone/b.bin`).
			Prints("Git LFS fsck OK\nversion\ninside " + u.Name)

		p.SetPolicy(pushTo(""))
		p.Sh(`git clone -q "https://github.com/$USER.git" /tmp/clone; cat /tmp/clone/b.bin
			git lfs push --all origin >&2`).Fails().Prints("inside " + u.Name)

		p.With("--review").Sh(`echo reviewed > c.bin; git add c.bin; git commit -qm reviewed`).OK()
		u.Sbxctl("apply", "demo").OK()
		p.Outside(`git status -s; rm c.bin; git checkout -q c.bin; cat c.bin`).Prints("reviewed")

		p.Outside(`git config lfs.storage ~/big; mv .git/lfs ~/big`).OK()
		gitFollowHint(u, p.Sh(`echo more > d.bin; git add d.bin`).Fails())
		p.Sh(`git add d.bin; git commit -qm more`).OK()
		p.Outside(`git lfs fsck`).OK()
	})
}
