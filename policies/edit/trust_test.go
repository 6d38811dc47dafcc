package edit

import (
	"testing"

	"sbx/policies"
)

func TestTrustLastsUntilTheFileChanges(t *testing.T) {
	m := newMachine(t)
	m.demo("")
	catalog := m.catalog()
	read := func() *policies.Repository { return must(catalog.Repository(must(catalog.Find("demo")))) }
	m.write("src/demo/"+policies.RepoFile, "project { nested = true }")
	check(t, Trust(read()))
	if !read().Trusted {
		t.Error("the file is not trusted")
	}
	m.write("src/demo/"+policies.RepoFile, "project { nested = true }\n")
	if read().Trusted {
		t.Error("the changed file is still trusted")
	}
}
