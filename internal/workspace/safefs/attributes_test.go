package safefs

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReplacedFileKeepsItsAttributes(t *testing.T) {
	// This is user::rw-, user:7:r--, group::r--, mask::r--, other::---.
	const acl = "\x02\x00\x00\x00\x01\x00\x06\x00\xff\xff\xff\xff\x02\x00\x04\x00\x07\x00\x00\x00" +
		"\x04\x00\x04\x00\xff\xff\xff\xff\x10\x00\x04\x00\xff\xff\xff\xff\x20\x00\x00\x00\xff\xff\xff\xff"
	dir := t.TempDir()
	path, want := dir+"/file", map[string]string{aclAttribute: acl, "user.note": "kept"}
	must(t, Plain.WriteBytes(path, nil), Plain.Write(dir+"/other", 0o640, strings.NewReader("put")))
	for name, value := range want {
		if err := unix.Setxattr(path, name, []byte(value), 0); err != nil {
			t.Skipf("cannot set %s here: %v", name, err)
		}
	}
	must(t, Plain.Put(dir+"/other", path), Plain.Replace(path, 0o640, strings.NewReader("replaced")))
	for name, value := range want {
		if got, _ := Plain.Attribute(path, name); got != value {
			t.Errorf("%s is %q", name, got)
		}
	}
	if data, _ := os.ReadFile(path); string(data) != "replaced" {
		t.Errorf("the file has %q", data)
	}
}
