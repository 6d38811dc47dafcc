//go:build system

package containers_test

import (
	"encoding/base64"
	"fmt"
	"testing"

	"sbx/tests/bed"
	"sbx/tests/bed/docker"
	"sbx/tests/bed/runs"
)

const (
	registryPassword = "the-registry-password"
	apiKey           = "the-api-key"
)

const everydayPolicy = `network {
	allow   = ["web.example", "api.example", "private.example"]
	publish = [%d]
}
secret "API_KEY" {
	hosts  = ["api.example"]
	header = "X-Api-Key"
}
secret "REGISTRY_PASSWORD" {
	hosts  = ["private.example"]
	header = "Authorization"
}`

// serve is a container's command. It serves the word "served" on port 80.
const serve = `sh -c 'echo served > /tmp/index.html; exec httpd -f -h /tmp'`

func TestEverydayWork(t *testing.T) {
	t.Parallel()
	busybox := docker.Busybox(t)
	bed.NewHost(t, "web.example").Serve(nil)
	api := bed.NewHost(t, "api.example").Serve(nil)
	registry := docker.NewRegistry(t, "private.example", registryPassword)
	registry.Add("tool", busybox)
	eachBackend(t, func(t *testing.T, u *bed.User) {
		// The box has one loopback for both backends.
		port := map[string]int{bed.Systemd: 8080, bed.Rootless: 8081}[u.Backend]
		p := u.Project("shop", fmt.Sprintf(everydayPolicy, port))
		p.SetSecret("API_KEY", apiKey+u.Name)
		p.SetSecret("REGISTRY_PASSWORD", registryPassword)
		s := detach(t, p)
		s.sh(`test -S "${DOCKER_HOST#unix://}"`).OK()
		engine := func() []string {
			return append(pids(t, u.UID, "sbx-engine"), pids(t, u.UID, "dockerd|containerd|slirp4netns")...)
		}
		if early := engine(); len(early) > 0 {
			t.Errorf("the engine's processes %q run before its first use", early)
		}
		s.withBusybox()
		if len(engine()) == 0 {
			t.Error("the engine's processes were not found after its first use")
		}

		s.step("run", runPassesStreamsAndStatus)
		s.step("bind mounts", bindMountsShowTheProject)
		s.step("BuildKit", buildKitReachesAllowedHosts)
		s.step("networks, exec and ports", func(_ *testing.T, s sandbox) { serverIsReached(s, port) })
		s.step("UDP and the sandbox's localhost", containerAndSandboxTalk)
		s.step("Testcontainers", testcontainersStartsAServer)
		s.step("a private registry", func(t *testing.T, s sandbox) { pullsUseAnInjectedKey(t, s, registry) })
		s.step("an opened host", func(t *testing.T, s sandbox) { containerTrustsAnOpenedHost(t, s, api) })
		s.step("a second sandbox", secondSandboxIsToldOfTheFirst)
		s.step("another folder", anotherFolderHasItsOwnEngine)
		s.step("a kill of the gateway and the engine", engineComesBack)

		// The container saves its data only when it is asked to stop.
		s.sh(`docker run -d --name saver -v kept:/kept busybox sh -c \
			'trap "echo saved > /kept/file; chown -R 999 /kept; exit" TERM; echo ready; sleep infinity & wait'
			until docker logs saver | grep -q ready; do sleep 0.1; done`).OK()
		s.stop()
		const list = `docker images --format '{{.Repository}}'; docker volume ls --quiet`
		p.With("--containers").Sh(list+`; docker run --rm -v kept:/kept busybox cat /kept/file`).
			OK().Has("busybox\n", "kept\n", "saved\n")

		other := detach(t, u.Project("other", runs.Offline))
		other.sh(list).OK().Prints("")
		other.withBusybox().step("a published port in mode none", func(_ *testing.T, s sandbox) {
			s.sh(`docker run -d --init -p 80:80 busybox ` + serve + ` > /dev/null
				curl -sS --retry 60 --retry-all-errors --retry-delay 1 http://localhost`).Prints("served")
		})
		other.stop()
	})
}

func runPassesStreamsAndStatus(_ *testing.T, s sandbox) {
	s.sh(`echo input | run -i --user 999 busybox sh -c 'cat; id -u; wget -qO- http://web.example; exit 7'`).
		Exits(7).Prints("input\n999\nhello from web.example")
}

func bindMountsShowTheProject(_ *testing.T, s sandbox) {
	s.Write("source", "text")
	s.sh(`run -v "$PWD:/work" -w /work busybox sh -ec 'cp source roots; cp source daemons; chown 999 daemons'`).OK()
	s.Outside("cat roots; stat -c ' %u' roots daemons").Prints(fmt.Sprintf("text %d\n %d", s.User.UID, hostUID(s.User)))
}

// Only BuildKit knows RUN --mount.
func buildKitReachesAllowedHosts(t *testing.T, s sandbox) {
	if s.sh("docker buildx version").Status != 0 {
		t.Skip("this box has no buildx, and the BuildKit of its Docker does not work in a sandbox")
	}
	s.Write("app/greeting", "copied\n")
	s.Write("app/Dockerfile", `FROM busybox
COPY greeting /
RUN --mount=type=cache,target=/cache wget -qO /fetched http://web.example
CMD ["cat", "/greeting", "/fetched"]
`)
	s.sh(`docker build --tag app app >&2; run app`).Prints("copied\nhello from web.example")
}

func serverIsReached(s sandbox, port int) {
	// The port must take connections at once. The server behind it may still be starting.
	s.sh(`docker network create back > /dev/null
		docker run -d --init --name web --network back -p $1:80 busybox `+serve+` > /dev/null
		: < /dev/tcp/127.0.0.1/$1; : < /dev/tcp/::1/$1`, fmt.Sprint(port)).OK()
	bed.Eventually(s.t, "the server", func() bool {
		return s.sh(`docker exec web wget -qO- 127.0.0.1`).Out() == "served"
	})
	const fetch = `for host in localhost 127.0.0.1 '[::1]'; do curl -sS "http://$host:$1"; done`
	s.sh(fetch, fmt.Sprint(port)).Prints("served\nserved\nserved")
	s.Outside(fetch, fmt.Sprint(port)).Prints("served\nserved\nserved")
	s.sh(`run --network back busybox wget -qO- http://web`).Prints("served")
	s.sh(`docker rm --force web; : < /dev/tcp/127.0.0.1/$1`, fmt.Sprint(port)).Fails().Has("refused")
}

// A datagram to a low port goes to a container, which passes it on to a server in the sandbox and returns the answer.
func containerAndSandboxTalk(_ *testing.T, s sandbox) {
	s.sh(`socat TCP4-LISTEN:3000,bind=127.0.0.1,fork EXEC:rev &> /dev/null &
		trap 'kill $!' EXIT
		relay=$(docker run -d -v /usr:/usr -p 7:7/udp --add-host sandbox:host-gateway busybox \
			socat UDP4-RECVFROM:7,fork TCP4:sandbox:3000)
		for _ in {1..60}; do
			echo ping | socat - UDP4:127.0.0.1:7 | grep -m 1 . && break
		done
		docker rm --force "$relay" > /dev/null`).Prints("gnip")
}

// Ryuk, which removes a crashed test's containers, is an image from Docker Hub.
func testcontainersStartsAServer(t *testing.T, s sandbox) {
	const modules = "/opt/testcontainers/lib/node_modules"
	if !s.User.Exists(modules) {
		t.Skip("this box has no Testcontainers")
	}
	s.Write("containers.js", `const { GenericContainer } = require("testcontainers");
		(async () => {
			const web = await new GenericContainer("busybox")
				.withCopyContentToContainer([{ content: "served", target: "/tmp/index.html" }])
				.withCommand(["httpd", "-f", "-h", "/tmp"]).withExposedPorts(80).start();
			const reply = await fetch("http://" + web.getHost() + ":" + web.getMappedPort(80));
			console.log(await reply.text(), (await web.exec(["echo", "executed"])).output);
			await web.stop();
		})();`)
	s.sh(`NODE_PATH=$1 TESTCONTAINERS_RYUK_DISABLED=true node containers.js`, modules).OK().Prints("served executed")
}

func pullsUseAnInjectedKey(t *testing.T, s sandbox, registry *docker.Registry) {
	s.User.Run("curl", "-sS", "https://private.example/v2/").Has("UNAUTHORIZED")
	s.sh(`echo "$REGISTRY_PASSWORD" | docker login --username "$1" --password-stdin private.example
		docker pull private.example/tool
		docker tag busybox private.example/$USER; docker push private.example/$USER`, docker.RegistryUser).OK()
	basic := base64.StdEncoding.EncodeToString([]byte(docker.RegistryUser + ":" + registryPassword))
	if !registry.Saw("Authorization", "Basic "+basic) {
		t.Error("the registry did not get the password")
	}
	s.sh(`echo "$REGISTRY_PASSWORD"; cat ~/.docker/config.json`).OK().Has("private.example").
		Lacks(registryPassword, basic)
}

// The box's curl stands in for an image's. Without the sandbox's bundle it has only the host's, as an image would.
func containerTrustsAnOpenedHost(t *testing.T, s sandbox, api *bed.Server) {
	const ask = `run -v /usr:/usr:ro -v "${1:-$SSL_CERT_FILE}:/etc/ssl/certs/ca-certificates.crt:ro" -e API_KEY \
		busybox sh -c 'curl -sS -H "X-Api-Key: $API_KEY" https://api.example'`
	s.sh(ask, bed.Authority).Fails().Has("certificate")
	s.sh(ask).Prints("hello from api.example")
	if !api.Saw("X-Api-Key", apiKey+s.User.Name) {
		t.Error("the API did not get the key")
	}
}

func anotherFolderHasItsOwnEngine(t *testing.T, s sandbox) {
	u, clone := s.User, s.User.Mkdir("my clone")
	stores := func() bed.Result { return u.Sh(`ls -d .local/state/sbx/projects/*/folder-containers/*/ | wc -l`) }
	s.With("--containers", "--dir", clone).
		Sh(`docker images; ` + docker.Busybox(t).Import("other") + `; docker run --rm -v db:/db other chown 999 /db`).
		OK().Lacks("busybox")
	s.sh(`docker images`).OK().Has("busybox").Lacks("other")
	s.With("--containers").Sh("true").OK().Lacks("removed")
	stores().Has("1\n")
	u.Run("rmdir", clone).OK()
	s.With("--containers").Sh("true").OK().Lacks("removed")
	stores().Has("1\n")
	u.Sh(`sed -i -E "s/[0-9]{4}-[0-9]{2}-[0-9]{2}T/$(date -d '32 days ago' +%FT)/" ` +
		`.local/state/sbx/projects/*/folder-containers/*.folder`).OK()
	s.With("--containers").Sh("true").OK().Has("removed the images and volumes of " + clone)
	stores().Has("0\n")
}

func secondSandboxIsToldOfTheFirst(_ *testing.T, s sandbox) {
	second := s.With("--containers").Sh(`echo "the sandbox runs"; docker images`)
	second.Fails().Has("the sandbox runs", "another sandbox")
	s.sh(`docker images`).OK().Has("busybox")
}
