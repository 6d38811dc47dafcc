package gitpush

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	sha1   = strings.Repeat("0", 40) + " " + strings.Repeat("a", 40) + " "
	sha256 = strings.Repeat("0", 64) + " " + strings.Repeat("a", 64) + " "
)

// body joins packets. An empty one stands for a flush.
func body(packets ...string) string {
	var out []byte
	for _, data := range packets {
		if data == "" {
			out = append(out, flush...)
		} else {
			out = packet(out, data)
		}
	}
	return string(out)
}

func signed(lines ...string) string {
	head := []string{"push-cert\x00report-status", "certificate version 0.1\n", "pusher me\n", "\n"}
	return body(slices.Concat(head, lines, []string{"-----END SSH SIGNATURE-----\n", "push-cert-end\n", ""})...)
}

const begin = "-----BEGIN SSH SIGNATURE-----\n"

// wellFormed maps the start of a push to its refs.
var wellFormed = map[string]string{
	body(sha1+"refs/heads/a\x00 report-status", sha1+"refs/tags/é\n", ""):               "refs/heads/a refs/tags/é",
	body("shallow "+strings.Repeat("b", 64)+"\n", sha256+"refs/heads/a", ""):            "refs/heads/a",
	body(sha1+"refs/heads/a\x00push-options", "", "ci.skip", ""):                        "refs/heads/a",
	signed(sha1+"refs/heads/a\n", sha1+"refs/heads/b\n", begin, "\n", "U1NIU0lHAAAA\n"): "refs/heads/a refs/heads/b",
}

var malformed = []string{
	"", "00", "0001", "0004", "+005a", "ffff", "0x05a", "\x1f\x8b\x08\x00",
	body("", sha1+"refs/heads/a", ""),
	body(sha1 + "refs/heads/a"),
	body(sha1+"HEAD", ""),
	body(sha1+"refs/heads/agent/../main", ""),
	body(sha1+"refs/heads/agent//x", ""),
	body(sha1+"refs/heads/agent/x refs/heads/main", ""),
	body(sha1+"refs/heads/agent/x\n"+sha1+"refs/heads/main", ""),
	body(sha1+"refs/heads/a", sha1+"refs/heads/b\x00push-options", ""),
	body(sha1+"refs/heads/a", "push-cert\x00", ""),
	body(sha1+"refs/heads/a\x00push-options", ""),
	body(sha1[:41]+sha256[65:]+"refs/heads/a", ""),
	body(strings.ToUpper(sha1)+"refs/heads/a", ""),
	body("shallow "+sha1+"refs/heads/a", ""),
	signed(sha1+"refs/heads/a\n", begin, sha1+"refs/heads/main\n", begin),
	signed(sha1+"refs/heads/a\n", begin, sha1[:41], sha1[41:]+"refs/heads/main\n", begin),
	signed(sha1+"refs/heads/a\n", begin, "Comment: \n"+sha1+"refs/heads/main\n", begin),
	signed(sha1+"refs/heads/a\n", begin, "push-cert-end\n"),
	signed(sha1 + "refs/heads/a\n"),
}

func TestCommandsAreReadUpToThePack(t *testing.T) {
	for head, want := range wellFormed {
		in := strings.NewReader(head + "PACK")
		commands, err := ReadCommands(in)
		if got := strings.Join(commands.Refs, " "); err != nil || got != want || in.Len() != len("PACK") {
			t.Errorf("%q: %q, %v, with %d bytes left", head, got, err, in.Len())
		}
	}
	if commands, err := ReadCommands(strings.NewReader(flush)); err != nil || len(commands.Refs) > 0 {
		t.Errorf("the probe: %v, %v", commands, err)
	}
	for _, head := range malformed {
		if commands, err := ReadCommands(strings.NewReader(head)); err == nil {
			t.Errorf("%q was read as %q", head, commands.Refs)
		}
	}
}

// endless repeats a text, and counts what was read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestAnEndlessHeadIsCutOff(t *testing.T) {
	for start, repeated := range map[string]string{
		"":                    body(sha1 + "refs/heads/a"),
		body("push-cert\x00"): body("\n"),
		body("shallow " + strings.Repeat("b", 40)):    body("shallow " + strings.Repeat("b", 40)),
		body(sha1+"refs/heads/a\x00push-options", ""): body("o"),
	} {
		rest := &endless{text: repeated}
		if _, err := ReadCommands(io.MultiReader(strings.NewReader(start), rest)); err == nil || rest.read > MaxHead {
			t.Errorf("%q: read %d bytes, %v", start, rest.read, err)
		}
	}
	rest := &endless{text: " "}
	if OnlyDownloads(io.MultiReader(strings.NewReader(`{"operation":"download"}`), rest)) || rest.read > MaxHead {
		t.Errorf("read %d bytes of a batch", rest.read)
	}
}

// lenientUpdate is what the most trusting server would take for an update: JGit looks only at offsets.
var lenientUpdate = regexp.MustCompile(`(?i)^(?:[0-9a-f]{40}.[0-9a-f]{40}|[0-9a-f]{64}.[0-9a-f]{64}).([^\x00]+)`)

// lenientRefs is a second, independent reading of the packets before the first flush.
func lenientRefs(data []byte) (refs []string) {
	p := &parser{body: bytes.NewReader(data), left: MaxHead}
	var lines []string
	certificate := ""
	for {
		line, err := p.next()
		if err != nil {
			break
		}
		if len(lines) > 0 && strings.HasPrefix(lines[len(lines)-1], "push-cert") {
			certificate += line + map[bool]string{true: "\n"}[p.hadNewline]
		} else {
			lines = append(lines, line)
		}
	}
	for _, line := range append(lines, strings.Split(certificate, "\n")...) {
		if match := lenientUpdate.FindStringSubmatch(line); match != nil {
			refs = append(refs, match[1])
		}
	}
	return refs
}

func FuzzReadCommands(f *testing.F) {
	for head := range wellFormed {
		f.Add([]byte(head + "PACK"))
	}
	for _, head := range malformed {
		f.Add([]byte(head))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		commands, err := ReadCommands(bytes.NewReader(data))
		if lenient := lenientRefs(data); err == nil && !slices.Equal(commands.Refs, lenient) {
			t.Errorf("read %q where a server could read %q", commands.Refs, lenient)
		}
		response := commands.Refusal("no", err == nil, func(string) bool { return true })
		p := &parser{body: bytes.NewReader(response), left: len(response)}
		if err := p.untilFlush(func(string) error { return nil }); response != nil && (err != nil || p.left > 0) {
			t.Errorf("the refusal %q is malformed", response)
		}
	})
}

func parseRequest(line string) (*http.Request, error) {
	if strings.ContainsAny(line, "\r\n") {
		return nil, errors.New("more than a line")
	}
	return http.ReadRequest(bufio.NewReader(strings.NewReader(line + " HTTP/1.1\r\nHost: a\r\n\r\n")))
}

type classified struct {
	kind       Kind
	repository string
}

var requests = map[string]classified{
	"POST /acme/shop.git/git-receive-pack":                    {Push, "acme/shop"},
	"POST /acme/My%20Caf%C3%A9/git-receive-pack":              {Push, "acme/My Café"},
	"POST /ACME/shop.GIT/git-receive-pack":                    {Push, "ACME/shop.GIT"},
	"POST /acme/shop.git.git/git-receive-pack":                {Push, "acme/shop.git"},
	"GET /acme/shop/info/refs?service=git-receive-pack":       {Discovery, "acme/shop"},
	"POST /acme/shop.git/info/lfs/objects/batch":              {LFSBatch, "acme/shop"},
	"PUT /acme/shop.git/gitlab-lfs/objects/ab/12":             {LFSWrite, "acme/shop"},
	"GET /acme/shop/info/refs?service=git-upload-pack":        {},
	"POST /acme/shop.git/git-upload-pack":                     {},
	"GET /git/git/blob/master/git-receive-pack.txt":           {},
	"PUT /api/v4/projects/acme%2Fshop/files/.github%2Fa.yml":  {},
	"POST /acme/.git/git-receive-pack":                        {kind: Irregular},
	"POST /acme/...git/git-receive-pack":                      {kind: Irregular},
	"POST /acme/../evil/git-receive-pack":                     {kind: Irregular},
	"POST /acme/%2e%2e/evil/git-receive-pack":                 {kind: Irregular},
	"POST /acme%2Fshop/git-receive-pack":                      {kind: Irregular},
	"POST /acme//git-receive-pack":                            {kind: Irregular},
	"POST /evil;/acme/git-receive-pack":                       {kind: Irregular},
	"POST /git-receive-pack":                                  {kind: Irregular},
	"POST /evil/git-receive-pack/":                            {kind: Irregular},
	"POST /evil/GIT-RECEIVE-PACK":                             {kind: Irregular},
	"POST /evil/git%2Dreceive-pack":                           {kind: Irregular},
	"POST /evil/git%252Dreceive-pack":                         {kind: Irregular},
	"POST /evil/x;/git-receive-pack;a":                        {kind: Irregular},
	"POST /evil/x;git-receive-pack/a":                         {kind: Irregular},
	"POST /acme/shop/git-receive-pack?repo=evil":              {kind: Irregular},
	"POST /evil/git-upload-pack?service=git-receive-pack":     {kind: Irregular},
	"post /evil/git-receive-pack":                             {kind: Irregular},
	"POST /evil/x.git/info//lfs/objects/batch":                {kind: Irregular},
	"POST /acme/x.git/info/lfs/../../../../e/x/objects/batch": {kind: Irregular},
	"PROPFIND /acme/shop/":                                    {kind: WebDAV},
	"MOVE /acme/shop/a":                                       {kind: WebDAV},
	"PUT /acme/shop/refs/./heads/main":                        {kind: WebDAV},
	"DELETE /acme/shop.git/HEAD":                              {kind: WebDAV},
}

func TestClassify(t *testing.T) {
	for line, want := range requests {
		r, err := parseRequest(line)
		if err != nil {
			t.Fatal(err)
		}
		if kind, repository := Classify(r); (classified{kind, repository}) != want {
			t.Errorf("%s is %v in %q, want %v", line, kind, repository, want)
		}
	}
}

func FuzzClassify(f *testing.F) {
	for line := range requests {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		r, err := parseRequest(line)
		if err != nil || r.Method != http.MethodPost {
			return
		}
		kind, repository := Classify(r)
		if strings.Contains(strings.ToLower(r.URL.Path), service) && kind != Push && kind != Irregular {
			t.Errorf("%s is %v", line, kind)
		}
		if kind == Push && strings.Replace(r.URL.Path, repository+".git/"+service, repository+"/"+service, 1) !=
			"/"+repository+"/"+service {
			t.Errorf("%s is a push to %q", line, repository)
		}
	})
}

func TestOnlyDownloads(t *testing.T) {
	for batch, want := range map[string]bool{
		`{"operation": "download", "objects": [{"oid": "a", "size": 1}]}` + "\n": true,
		`{"operation": "upload"}`:                          false,
		`{"operation": "upload", "operation": "download"}`: false,
		`{"operation": "download", "OPERATION": "upload"}`: false,
		`{"operation": "download"}{"operation": "upload"}`: false,
		`{"objects": [{"operation": "download"}]}`:         false,
		`operation=download`:                               false,
	} {
		if OnlyDownloads(strings.NewReader(batch)) != want {
			t.Errorf("%s: want %v", batch, want)
		}
	}
}
