package policies

import (
	"fmt"
	"strings"
	"testing"
)

func manyHosts(n int) string {
	var list strings.Builder
	for i := range n {
		fmt.Fprintf(&list, "    \"host%d.example.com\",\n", i)
	}
	return "network {\n  allow = [\n" + list.String() + "  ]\n}"
}

// BenchmarkStart measures everything that this package does for one start.
func BenchmarkStart(b *testing.B) {
	for _, size := range []struct{ projects, hosts int }{{1, 1}, {20, 1}, {200, 1}, {1, 2000}} {
		m := newMachine(b)
		m.demo(manyHosts(size.hosts))
		for i := range size.projects - 1 {
			name := fmt.Sprint("p", i)
			m.write("src/"+name+"/README", "")
			m.policy(name, fmt.Sprintf("project %q {\n  dir = \"~/src/%s\"\n%s\n}\n", name, name, manyHosts(10)))
		}
		for how, arg := range map[string]string{"name": "demo", "path": "./demo"} {
			b.Run(fmt.Sprintf("projects=%d/hosts=%d/by=%s", size.projects, size.hosts, how), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					catalog := m.catalog()
					must(catalog.Merge(must(catalog.Find(arg)), Run{Command: "claude"})).Digest()
				}
			})
		}
	}
}
