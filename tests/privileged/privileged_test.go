// These tests make any growth of the privileged programs visible in a diff. After a change, run them with -update.
package privileged_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite each imports.txt, and the figures in SECURITY.md")

const top = "../.."

// programs run as root or with a capability.
var programs = []string{"sbxd", "sbx-setup", "sbx-mount", "sbx-init"}

// ownPackages prints the template for each of sbx's packages that is linked into the program, one word at a time.
func ownPackages(t *testing.T, program, template string) []string {
	t.Helper()
	template = "{{if and .Module .Module.Main}}" + template + "{{end}}"
	cmd := exec.Command("go", "list", "-deps", "-f", template, "./cmd/"+program)
	cmd.Dir = top
	cmd.Env = append(os.Environ(), "GOARCH=amd64", "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(top, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func compare(t *testing.T, name, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(filepath.Join(top, name), []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(read(t, name)) != want {
		t.Errorf("%s is out of date: run `go test ./tests/privileged -update`, and review the diff", name)
	}
}

// Only what sbx's own packages import is listed, because that does not change with Go's version.
func TestEachProgramImportsWhatItsListSays(t *testing.T) {
	for _, program := range programs {
		imports := ownPackages(t, program, `{{join .Imports " "}}`)
		slices.Sort(imports)
		compare(t, "cmd/"+program+"/imports.txt", strings.Join(slices.Compact(imports), "\n")+"\n")
	}
}

func TestOnlyTheCodeThatTheyNeedIsLinkedIntoRootsPrograms(t *testing.T) {
	for program, unwanted := range map[string]string{
		"sbxd":      `policies/edit|planner|workspace|gateway|sandbox|cli`,
		"sbx-setup": `policies|model/plan|planner|workspace|gateway|sandbox|supervisor`,
	} {
		for _, name := range ownPackages(t, program, "{{.ImportPath}}") {
			if regexp.MustCompile(unwanted).MatchString(name) {
				t.Errorf("%s links %s", program, name)
			}
		}
	}
}

// row matches a row of SECURITY.md's tables of programs and of packages: a name, its lines, and one more cell.
var row = regexp.MustCompile("(?m)^\\| `([a-z/-]+)` \\| ([0-9]+) \\| ([^|]*) \\|")

func TestSecurityMDListsAllPrivilegedCodeWithItsSize(t *testing.T) {
	lines, linkedInto := map[string]int{}, map[string][]string{}
	for _, program := range programs {
		const files = `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}`
		for _, file := range ownPackages(t, program, files) {
			file = strings.TrimPrefix(file, "sbx/")
			count, dir := bytes.Count(read(t, file), []byte("\n")), filepath.Dir(file)
			lines[program] += count
			if !slices.Contains(linkedInto[dir], program) {
				linkedInto[dir] = append(linkedInto[dir], program)
			}
			if linkedInto[dir][0] == program {
				lines[dir] += count
			}
		}
	}
	want := row.ReplaceAllStringFunc(string(read(t, "SECURITY.md")), func(text string) string {
		cells := row.FindStringSubmatch(text)
		name, third := cells[1], cells[3]
		count, found := lines[name]
		if !found {
			t.Errorf("SECURITY.md lists %s, which has no privilege", name)
		}
		delete(lines, name)
		if users := linkedInto[name]; users != nil {
			third = strings.ReplaceAll(strings.Join(users, ", "), "sbx-", "")
		}
		return fmt.Sprintf("| `%s` | %d | %s |", name, count, third)
	})
	for name := range lines {
		t.Errorf("SECURITY.md needs a row for %s", name)
	}
	compare(t, "SECURITY.md", want)
}
