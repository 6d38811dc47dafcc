//go:build system

package network_test

import (
	"archive/zip"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"sbx/tests/bed"
)

// Each tool fetches from the host $1, and prints "fetched" if it succeeds.
var tools = []struct{ name, needs, script string }{
	{"curl", "curl", curl + `https://$1/file && ` + curl + `http://$1/file`},
	{"git over https", "git", `git clone -q https://$1/repo.git $1 && cat $1/file`},
	{"git over ssh", "ssh", `GIT_SSH_COMMAND="ssh -F none -i $PWD/login -o StrictHostKeyChecking=accept-new" \
		git clone -q $1:/srv/tools/repo.git $1 && cat $1/file`},
	{"node", "node", `node -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' https://$1/file`},
	{"npm", "npm", `npm view --no-update-notifier --fetch-retries 0 --registry https://$1/npm/ thing description`},
	{"pip", "pip3", `pip3 download --disable-pip-version-check --retries 0 --no-deps -q \
		-d $1 -i https://$1/simple thing && ls $1 && echo fetched`},
	{"go mod download", "go", `GOMODCACHE=/tmp/$1 GOPROXY=https://$1/go GOSUMDB=off \
		go mod download example.test/m@v1.0.0 && cat /tmp/$1/example.test/m@v1.0.0/file`},
	{"static Go binary", probe, probe + ` get https://$1/file`},
	{"raw socket", "bash", `exec 3<>/dev/tcp/$1/7 && echo fetched >&3 && head -n 1 <&3`},
}

// The three names lead to one server, so the first two are the control for the third.
func TestEveryToolReachesAllowedHostsAndNoOther(t *testing.T) {
	t.Parallel()
	const passed, opened, forbidden = "passed.tools.test", "opened.tools.test", "forbidden.tools.test"
	host := bed.NewHost(t, passed, opened, forbidden)
	server := host.Serve(http.FileServer(http.Dir(makeRegistries(t))))
	serveEach(host.Listen(7), echo)
	serveEach(host.Listen(22), serveSSH)
	bed.EachBackend(t, func(t *testing.T, u *bed.User) {
		for i, tool := range tools {
			t.Run(tool.name, func(t *testing.T) {
				bed.Need(t, tool.needs)
				allowed := allow(passed, opened, passed+":7", opened+":7", passed+":22", opened+":22")
				p := u.In(t).Project(fmt.Sprint("tool", i), allowed+keyFor(opened))
				p.SetSecret("KEY", "key-of-"+u.Name+p.Name)
				p.Outside(`install -m 600 /srv/tools/login . && git config --global safe.directory '*'`).OK()
				result := p.Sh(`if env | grep -i '^[a-z]*_proxy='; then exit 1; fi
					for host in "${@:2}"; do bash -c "$1" tool $host 2>&1 | tail -n 3 | sed "s/^/$host: /"; done`,
					tool.script, passed, opened, forbidden)
				result.OK().Has(passed+": fetched", opened+": fetched", "denied "+forbidden).
					Lacks(forbidden + ": fetched")
				web := strings.Contains(tool.script, "https:")
				if web != server.Saw("X-Api-Key", "key-of-"+u.Name+p.Name) {
					t.Errorf("the server got the key: %v", !web)
				}
			})
		}
	})
}

func serveSSH(conn net.Conn) {
	sshd := exec.Command("/usr/sbin/sshd", "-i", "-f", "/dev/null", "-h", "/srv/tools/host", "-o", "UsePAM=yes",
		"-o", "AuthorizedKeysFile=/srv/tools/login.pub")
	sshd.Stdin, sshd.Stdout = conn, conn
	_ = sshd.Run()
}

// makeRegistries creates the static files that git, npm, pip and go request from a server.
func makeRegistries(t *testing.T) string {
	const dir = "/srv/tools"
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	bed.Root(t).Sh(`mkdir -p /run/sshd "$1"/{npm,simple/thing,go/example.test/m/@v} && cd "$1"
		ssh-keygen -q -t ed25519 -N '' -f host && ssh-keygen -q -t ed25519 -N '' -f login && chmod 644 login
		echo fetched > file
		git init -q . && git add file && git -c user.name=test -c user.email=test@example.test commit -qm first
		git clone -q --bare . repo.git && git -C repo.git update-server-info
		echo '{"name":"thing","dist-tags":{"latest":"1.0.0"},
			"versions":{"1.0.0":{"name":"thing","version":"1.0.0","description":"fetched"}}}' > npm/thing
		echo '<!DOCTYPE html><a href="/thing-1.0-py3-none-any.whl">thing</a>' > simple/thing/index.html
		echo '{"Version":"v1.0.0"}' > go/example.test/m/@v/v1.0.0.info
		echo 'module example.test/m' > go/example.test/m/@v/v1.0.0.mod`, dir).OK()
	writeZip(t, dir+"/go/example.test/m/@v/v1.0.0.zip", map[string]string{"example.test/m@v1.0.0/file": "fetched\n"})
	writeZip(t, dir+"/thing-1.0-py3-none-any.whl", map[string]string{
		"thing-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: thing\nVersion: 1.0\n",
		"thing-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	})
	return dir
}

func writeZip(t *testing.T, path string, files map[string]string) {
	out, err := os.Create(path)
	bed.Check(t, err)
	defer out.Close()
	archive := zip.NewWriter(out)
	for name, text := range files {
		file, err := archive.Create(name)
		bed.Check(t, err)
		fmt.Fprint(file, text)
	}
	bed.Check(t, archive.Close())
}
