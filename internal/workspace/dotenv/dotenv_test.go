package dotenv

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
)

// In want, "?" stands for the placeholder.
var cases = []struct{ name, data, example, want string }{
	{".env", "\ufeffA=s3cret\r\n# s3cret\r\n export B = 's3cret' # s3cret\r\ns3cret\n", "", "A=?\nexport B=?\n"},
	{".env", "A=true\nB=\"8080\" # s3cret\nC=123456\nD=\nE=1#s3cret\n", "", "A=true\nB=8080\nC=?\nD=\nE=?\n"},
	{
		".env.local",
		"A=http://localhost:3000/api\nB=pg://u:s3cret@localhost/d\nC=http://localhost/?s3cret\nD=http://localhost.a\n",
		"", "A=http://localhost:3000/api\nB=?\nC=?\nD=?\n",
	},
	{".env", "A=\"-----BEGIN K-----\ns3cret=1\n\\\"\ns3cret=\n-----END K-----\"\nB=1\n", "", "A=?\nB=1\n"},
	{".env", "A=-----BEGIN K-----\ns3cret=1\n-----END K-----\nB=1\n", "", "A=?\nB=1\n"},
	{".env", "A=abcd\nXs3cret=\ns3cret==\nB=x\\\ns3cret=1\n", "", "A=?\nB=?\n"},
	{".env", "a.b='\ns3cret=1\n'\nc: `\ns3cret=1\n`\ndeclare -x D=\"\ns3cret=1\n\"\nE=1", "", "E=1\n"},
	{".env", "A='1's3cret\nB=\"open\ns3cret=1\n", "", "A=?\nB=?\n"},
	{
		"other", "A=dev\nB=<your key>\nC=${A}/x\nD=$(id)\nE=s3cret\nF=dev\n",
		"A='dev'\nB=<your key>\nC=${A}/x\nD=$(id)\nE=x\n",
		"A=dev\nB=\"<your key>\"\nC=\"${A}/x\"\nD='$(id)'\nE=?\nF=?\n",
	},
	{
		".npmrc",
		"; s3cret\nregistry=https://u:s3cret@r.example/npm/?s3cret\n@a:registry = https://r.example/s3cret/a/\n" +
			"//r.example/s3cret/:_authToken=s3cret\n//r.example:8/:_password=1234\n//b.example/:_authToken=${T}\n" +
			"save-exact=true\nalways-auth=true\nnode-linker=hoisted\notp=1234\nkey=s3cret\nproxy=http://s3cret@p\n" +
			"@b:registry=https://s3cret/x@r.example\n",
		"",
		"registry=https://r.example/npm/\n@a:registry=https://r.example/?/a/\n//r.example/?/:_authToken=?\n" +
			"//r.example:8/:_password=?\n//b.example/:_authToken=${T}\nsave-exact=true\nalways-auth=true\n" +
			"node-linker=hoisted\n@b:registry=https://?.invalid/\n",
	},
	{
		".pypirc",
		"[distutils]\nindex-servers =\n  pypi\n  own\n\n" +
			"[pypi]\n username: __token__\n password = s3cret\n  [s3cret]\n" +
			"[own]\nrepository = https://s3cret@r.example/legacy/\nusername = s3cret\nother = s3cret\n",
		"",
		"[distutils]\nindex-servers =\n    pypi\n    own\n[pypi]\nusername = __token__\npassword = ?\n" +
			"[own]\nrepository = https://r.example/legacy/\nusername = ?\n",
	},
	{
		".netrc",
		"# machine s3cret\nmachine a.example login s3cret password \"a machine s3cret\"\nmacdef x\nmachine s3cret\n\n" +
			"default\npassword\nmachine s3cret\n",
		"", "machine a.example\n  login ?\n  password ?\ndefault\n  password ?\n",
	},
}

func TestPlaceholders(t *testing.T) {
	for _, c := range cases {
		got := string(Placeholders(c.name, []byte(c.data), []byte(c.example)))
		if want := strings.ReplaceAll(c.want, "?", Placeholder); got != want {
			t.Errorf("%s %q:\n got %q\nwant %q", c.name, c.data, got, want)
		}
		if Harmless(c.name, []byte(c.data), []byte(c.example)) {
			t.Errorf("%s %q counts as harmless", c.name, c.data)
		}
	}
}

func TestAShellReadsTheOutputAndRunsNothing(t *testing.T) {
	data := []byte("A=a b\nB=$(echo ran)\nC=\"`echo ran`\"\nD=it's\nE='a\nb'\nF=a;echo ran\nG=http://[::1]:80\n")
	script := string(Placeholders(".env", data, data)) + `printf '%s|' "$A" "$B" "$C" "$D" "$E" "$F" "$G"`
	got, err := exec.Command("sh", "-ec", script).CombinedOutput()
	if want := "a b|$(echo ran)|`echo ran`|it's|a\nb|a;echo ran|http://[::1]:80|"; err != nil || string(got) != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestHarmless(t *testing.T) {
	const example = "# Copy this file.\nKEY=change me\n"
	for data, want := range map[string]bool{
		"":                                   true,
		example:                              true,
		"KEY='change me'\r\n\r\nPORT = 80\n": true,
		example + "PORT=80 # s3cret\n":       false,
		example + "# s3cret\n":               false,
		"KEY=s3cret\n":                       false,
	} {
		if Harmless(".env", []byte(data), []byte(example)) != want {
			t.Errorf("%q: want %t", data, want)
		}
	}
}

// FuzzPlaceholders checks that the output reads back as itself, and that a secret stays hidden whatever precedes it.
func FuzzPlaceholders(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.data), []byte(c.example))
	}
	const secret = "Zq81xT0kLm42Pw"
	f.Fuzz(func(t *testing.T, data, example []byte) {
		out := Placeholders(".env", data, example)
		if again := Placeholders(".env", out, out); !bytes.Equal(out, again) {
			t.Errorf("%q reads back as %q", out, again)
		}
		for name, line := range map[string]string{
			".env": "KEY=", ".npmrc": "//r.example/:_authToken=", ".pypirc": "password = ", ".netrc": "password ",
		} {
			text := []byte(string(data) + "\n" + line + secret + "\n")
			if out := Placeholders(name, text, example); bytes.Contains(out, []byte(secret)) {
				t.Errorf("%s: %q gave %q", name, text, out)
			}
		}
	})
}
