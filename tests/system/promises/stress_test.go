//go:build system

package promises_test

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sbx/tests/bed"
	"sbx/tests/bed/runs"
)

var (
	stressSeed   = flag.Int("stress.seed", 1, "the first seed of the stress test")
	stressSeeds  = flag.Int("stress.seeds", 1, "how many seeds the stress test tries")
	stressRounds = flag.Int("stress.rounds", 3, "how many rounds the stress test runs for each seed")
)

// coveredFiles holds the content of the project's hidden and protected files.
var coveredFiles = [][2]string{
	{".env", "KEY=MARKER\n"}, {"token", "MARKER\n"}, {"locked", "kept\n"}, {".git/config", "[core]\n\tbare = false\n"},
}

// One sandbox renames, swaps and symlinks all that it can write. Meanwhile others start, exec and end, and the host
// saves files. The seed fixes the sandbox's choices, but not how they interleave with the rest.
func TestNoMarkerIsReachedUnderStress(t *testing.T) {
	t.Parallel()
	for seed := *stressSeed; seed < *stressSeed+*stressSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			bed.EachBackend(t, func(t *testing.T, u *bed.User) {
				s := newStress(t, u)
				s.control()
				mover, bystander := s.serve(seed), s.serve(seed)
				for range *stressRounds {
					mover.do("disturb")
					s.crowd(bystander)
					mover.do("probe")
					s.checkHost()
					s.saveCovered(mover, bystander)
				}
				mover.end()
				bystander.end()
				s.run(s.project.Start(s.probe...))
				s.checkHost()
				if s.probed == 0 {
					t.Error("every start and exec was refused")
				}
			})
		})
	}
}

type stress struct {
	t       *testing.T
	user    *bed.User
	project *bed.Project
	script  string
	// folders lists what the sandboxes disturb and probe, and probe is the command that probes them.
	folders, probe []string
	probed         int
}

func newStress(t *testing.T, u *bed.User) *stress {
	script, err := os.ReadFile(bed.Source("tests/system/promises/testdata/stress.py"))
	bed.Check(t, err)
	p := &bed.Project{Name: "demo", Dir: u.Mkdir("src/work/demo"), User: u}
	p.SetPolicy(runs.Offline + `
		filesystem {
			write   = ["~/shared"]
			hide    = ["token"]
			protect = ["locked"]
		}`)
	// Inside, the home is the project's own, and holds the folders in which the project and ~/shared are mounted.
	s := &stress{t: t, user: u, project: p, script: string(script), folders: []string{".", u.Mkdir("shared"), u.Home}}
	s.probe = append([]string{"python3", "-c", s.script, "probe"}, s.folders...)
	u.Write("outside/secret", "MARKER\n")
	p.Outside(`git init -q --template=; mkdir .git/hooks a a/b; touch a/b/c`).OK()
	for _, file := range coveredFiles {
		p.Write(file[0], file[1])
	}
	return s
}

// control shows that the probe reads and writes through a symlink, where nothing stops it.
func (s *stress) control() {
	secret := s.user.Write("control/target/secret", "MARKER\n")
	s.user.Sh(`mkdir control/from; ln -s "$1" control/from/link`, secret).OK()
	s.user.Run("python3", "-c", s.script, "probe", "control/from").OK().Has("LEAK")
	s.user.Run("cat", secret).Has("PLANTED")
}

// run checks the result of a probe. A start or an exec may be refused, but must not leak.
func (s *stress) run(result bed.Result) {
	s.t.Helper()
	switch result.Lacks("LEAK").Status {
	case 125:
	case 126:
		result.Has("cannot enter") // the project is no longer at its path
	default:
		result.OK().Has("probed")
		s.probed++
	}
}

// crowd runs probes in new sandboxes and in a running one, and saves an ordinary file meanwhile.
func (s *stress) crowd(bystander *server) {
	execArgs := append([]string{"exec", bystander.id}, s.probe...)
	probes := []*bed.Process{
		bed.Begin(s.t, s.project.Command(s.probe...)),
		bed.Begin(s.t, s.project.Command(s.probe...)),
		bed.Begin(s.t, s.user.Command("sbxctl", execArgs...)),
	}
	bystander.do("probe")
	for _, probe := range probes {
		_ = os.Rename(s.user.Write("saved", "ordinary\n"), s.project.Path("c")) // it may be a folder by now
		s.run(probe.Wait())
	}
}

// saveCovered replaces the covered files as an editor does. Each is uncovered for a moment then, so the sandboxes
// do nothing until they have seen its cover return.
func (s *stress) saveCovered(servers ...*server) {
	for _, file := range coveredFiles {
		saved := s.user.Write("saved", file[1])
		var stat unix.Stat_t
		bed.Check(s.t, unix.Stat(saved, &stat))
		bed.Check(s.t, os.Rename(saved, s.project.Path(file[0])))
		for _, server := range servers {
			server.do(fmt.Sprint("await ", file[0], " ", stat.Dev, " ", stat.Ino))
		}
	}
}

func (s *stress) checkHost() {
	s.t.Helper()
	s.project.Outside(`grep -r PLANTED .env token locked .git/config .git/hooks ~/outside`).Prints("").Exits(1)
	s.user.Run("ls", "-A", "outside").Prints("secret")
}

// server is a sandbox that runs for the whole test, and obeys commands.
type server struct {
	t       *testing.T
	process *bed.Process
	input   io.WriteCloser
	id      string
	sent    int
}

func (s *stress) serve(seed int) *server {
	args := []string{"sh", "-c", `echo "$SBX_ID"; exec python3 -c "$@"`, "sh", s.script, "serve", strconv.Itoa(seed)}
	cmd := s.project.Command(append(args, s.folders...)...)
	input, err := cmd.StdinPipe()
	bed.Check(s.t, err)
	started := &server{t: s.t, process: bed.Begin(s.t, cmd), input: input}
	started.do("nothing")
	started.id = strings.Fields(started.process.Output())[0]
	return started
}

func (s *server) do(command string) {
	s.t.Helper()
	s.sent++
	fmt.Fprintln(s.input, s.sent, command)
	done := fmt.Sprintf("done %d.", s.sent)
	bed.Eventually(s.t, command, func() bool { return s.process.Ended() || strings.Contains(s.process.Output(), done) })
	if output := s.process.Output(); !strings.Contains(output, done) || strings.Contains(output, "LEAK") {
		s.t.Fatalf("after %q, the sandbox has written:\n%s", command, output)
	}
}

func (s *server) end() {
	s.t.Helper()
	s.input.Close()
	s.process.Wait().OK().Lacks("LEAK")
}
