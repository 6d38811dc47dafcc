package learn

import (
	"net/netip"
	"regexp"
	"testing"
)

// traced holds lines of strace's output. encode turns the text between guillemets into hex, as strace -xx does.
var traced = []struct {
	line string
	want call
}{
	{
		`12 openat(AT_FDCWD<«/w»>, "«../a b»", O_RDONLY|O_CLOEXEC) = -1 ENOENT (No such file or directory)`,
		call{path: "/a b", cwd: "/w"},
	},
	{
		`12 openat(4<«/d»>, "«x»", O_WRONLY|O_CREAT|O_TRUNC, 0666) = -1 ENOENT (No such file or directory)`,
		call{path: "/d/x", write: true, entry: true},
	},
	{
		`12    access("«rel»", R_OK)     = -1 ENOENT (No such file or directory)`,
		call{path: "rel"},
	},
	{
		`12 newfstatat(AT_FDCWD<«/w»>, "«/O_RDWR = -1 "»", 0x7ffc, 0) = -1 ENOENT (No such file)`,
		call{path: `/O_RDWR = -1 "`, cwd: "/w"},
	},
	{
		`12 renameat2(AT_FDCWD<«/w»>, "«a»", 5<«/d»>, "«b»", RENAME_NOREPLACE) = -1 ENOENT (No such file)`,
		call{path: "/d/b", cwd: "/w", write: true, entry: true},
	},
	{
		`12 mkdir("«/p/x»", 0777) = -1 ENOENT (No such file or directory)`,
		call{path: "/p/x", write: true, entry: true},
	},
	{
		`12 readlinkat(AT_FDCWD<«/w»>, "«/l»", 0x7ffc, 64) = -1 ENOENT (No such file or directory)`,
		call{path: "/l", cwd: "/w"},
	},
	{
		`12 connect(3<UNIX-STREAM:[28]>, {sa_family=AF_UNIX, sun_path="«/s»"}, 12) = -1 ENOENT (No such)`,
		call{path: "/s"},
	},
	{
		`12 connect(3<TCPv6:[28]>, {sa_family=AF_INET6, sin6_port=htons(9), sin6_flowinfo=htonl(0), ` +
			`inet_pton(AF_INET6, "«::1»", &sin6_addr), sin6_scope_id=0}, 28) = -1 ENOENT (x)`,
		call{peer: netip.MustParseAddrPort("[::1]:9")},
	},
}

func encode(line string) string {
	return regexp.MustCompile("«.*?»").ReplaceAllStringFunc(line, func(s string) string {
		return inHex(s[len("«") : len(s)-len("»")])
	})
}

func TestParseCall(t *testing.T) {
	for _, c := range traced {
		c.want.pid = "12"
		c.want.errno = "ENOENT"
		if got, ok := parseCall(encode(c.line)); !ok || got != c.want {
			t.Errorf("%s\n got %+v\nwant %+v", c.line, got, c.want)
		}
	}
}

func FuzzParseCall(f *testing.F) {
	for _, c := range traced {
		f.Add(encode(c.line))
	}
	f.Fuzz(func(t *testing.T, line string) {
		if c, ok := parseCall(line); ok && (c.path == "") != c.peer.IsValid() {
			t.Errorf("%+v is neither a path nor a peer", c)
		}
	})
}
