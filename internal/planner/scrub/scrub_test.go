package scrub

import (
	"strings"
	"testing"
)

// In each sample, every "keep" must stay and every "canary" must go.
var samples = map[string]string{
	"a.jsonc": "\ufeff" + `{ // canary
		"model": "keep", "maxTokens": 12345678901234567890, "mcp": {"a": "canary"},
		"env": {"MODEL": "keep-4.5", "DB": "postgres:canary", "X": "0123456789abcdefcanary", "GH_TOKEN": "canary"},
		"provider": {"a": {"apiKey": "canary", "url": "https://u:canary@example.com", "headers": {"X": "canary"}}},
		"permission": {"*.key": "keep"}, "deny": ["Read(.env) keep", "curl -H 'Authorization: canary'"],
		"security": {"auth": "canary", "folderTrust": "keep"},
	}`,
	"a.toml": "model = 'keep' # canary\r\n[mcp.a]\nb = 'canary'\n" +
		"[p]\nenv_key = 'KEEP'\nbearer_token = 'canary'\nx = ['sk-0123456789012345canary']\n",
	"a.yml": "# key: canary\nmodel: keep # canary\nopenai-api-key: canary\n" +
		"read:\n- keep\nmcp:\n  - canary\nextra:\n  api_key: canary\n",
}

func TestSettingsLoseTheirCredentialsAndNothingElse(t *testing.T) {
	for name, sample := range samples {
		out, err := Settings(name, []byte(sample), nil, []string{"mcp", "security.auth"})
		got := strings.ToLower(string(out))
		kept := strings.Count(got, "keep") == strings.Count(strings.ToLower(sample), "keep")
		if err != nil || strings.Contains(got, "canary") || !kept {
			t.Errorf("%s: got %v\n%s", name, err, out)
		}
		if name == "a.jsonc" && !strings.Contains(got, "12345678901234567890") {
			t.Errorf("a number changed:\n%s", out)
		}
	}
}

func TestAFileThatCannotBeReadIsNotPassedOn(t *testing.T) {
	for name, sample := range map[string]string{
		"a.json": `{"canary`, "b.json": strings.Repeat("[", 1<<20), "c.json": "null",
		"a.toml": "canary = ", "a.yml": "{key: canary}", "a.ini": "canary",
	} {
		out, err := Settings(name, []byte(sample), nil, nil)
		if err == nil || out != nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %q, %v", name, out, err)
		}
	}
}

func FuzzOmittedYAMLStaysOut(f *testing.F) {
	f.Add([]byte(samples["a.yml"]))
	f.Fuzz(func(t *testing.T, data []byte) {
		if out, _ := Settings("a.yml", data, nil, []string{"mcp"}); strings.Contains("\n"+string(out), "\nmcp:") {
			t.Errorf("%q", out)
		}
	})
}
