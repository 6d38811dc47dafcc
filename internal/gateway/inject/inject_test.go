package inject

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"sbx/internal/gateway/verdict"
	"sbx/internal/model/plan"
)

func keysFor(t *testing.T, value string) Keys {
	t.Helper()
	secret := func(name, header, prefix string) plan.Key {
		return plan.Key{
			Secret: plan.Secret{
				Name: name, Hosts: []string{"a.test"}, Header: header, Prefix: prefix, Placeholder: "<" + name + ">",
			},
			Value: []byte(name + value),
		}
	}
	keys, err := NewKeys([]plan.Key{
		secret("api", "x-api-key", ""),
		secret("plan", "authorization", "Bearer "),
		secret("git", "Authorization", "Bearer "),
	})
	if err != nil {
		t.Fatal(err)
	}
	return keys.For(verdict.Target{Name: "a.test", Port: 443})
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestPlaceholderChoosesTheKey(t *testing.T) {
	for _, c := range []struct{ header, value, want string }{
		{"X-Api-Key", "<api>", "map[X-Api-Key:[api-secret]]"},
		{"Authorization", "Bearer <plan>", "map[Authorization:[Bearer plan-secret]]"},
		{"Authorization", "token <git>", "map[Authorization:[Bearer git-secret]]"},
		{"Authorization", basic("me:<git>"), "map[Authorization:[" + basic("me:git-secret") + "]]"},
		{"Authorization", basic("<git>:"), "map[Authorization:[" + basic("git-secret:") + "]]"},
		{"Authorization", "Bearer somebody-else", "map[Authorization:[Bearer plan-secret] X-Api-Key:[api-secret]]"},
		{"Other", "<api>", "map[Authorization:[Bearer plan-secret] Other:[<api>] X-Api-Key:[api-secret]]"},
	} {
		header := http.Header{c.header: {c.value}}
		secrets, err := keysFor(t, "-secret\r\n").Inject(header)
		if got := fmt.Sprint(header); err != nil || got != c.want {
			t.Errorf("%s: %s became %s (%v), want %s", c.header, c.value, got, err, c.want)
		}
		secrets.MaskHeader(header)
		if !strings.HasSuffix(header.Get("Authorization")+header.Get("X-Api-Key"), "********") {
			t.Errorf("an echo would show %v", header)
		}
	}
}

func TestErrorForAnInvalidValueHasItsNameButNotTheValue(t *testing.T) {
	_, err := keysFor(t, "-two\nlines").Inject(http.Header{})
	if err == nil || !strings.Contains(err.Error(), "the secret api") || strings.Contains(err.Error(), "-two") {
		t.Errorf("got %v", err)
	}
}

// pieces reads a text in pieces of random size.
type pieces struct {
	text   string
	random *rand.Rand
}

func (p *pieces) Read(into []byte) (int, error) {
	n := copy(into, p.text[:min(len(p.text), 1+p.random.IntN(20))])
	p.text = p.text[n:]
	if p.text == "" {
		return n, io.EOF
	}
	return n, nil
}

func TestStreamIsMaskedHoweverItIsSplit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		for _, secrets := range []Secrets{{"sk-sk-012345", "sk-other-6789"}, {"sk-sk-012345", "sk-oth: er!"}} {
			parts := []string{secrets[0], secrets[1], "sk-", "sk-sk-01", "s", " ", "\n", "sk-oth"}
			for range 1000 {
				var text string
				for range random.IntN(12) {
					text += parts[random.IntN(len(parts))]
				}
				got, err := io.ReadAll(secrets.Reader(&pieces{text, random}))
				if err != nil || string(got) != secrets.Mask(text) {
					t.Fatalf("%q became %q: %v", text, got, err)
				}
			}
		}
	})
}

// arrivals reports what a client receives, and when, if a server sends the texts a minute apart.
func arrivals(t *testing.T, texts ...string) (got string) {
	synctest.Test(t, func(*testing.T) {
		source, server := io.Pipe()
		go func() {
			defer server.Close()
			for _, text := range texts {
				fmt.Fprint(server, text)
				time.Sleep(time.Minute)
			}
		}()
		reader := Secrets{"sk-0123456789"}.Reader(source)
		start := time.Now()
		buffer := make([]byte, 100)
		for n, _ := reader.Read(buffer); n > 0; n, _ = reader.Read(buffer) {
			got += fmt.Sprintf("[%v %s]", time.Since(start), buffer[:n])
		}
	})
	return got
}

func TestDelayRevealsNothingAboutTheKey(t *testing.T) {
	for _, guess := range []string{"sk-012345", "sk-012346", "unrelated"} {
		if got, want := arrivals(t, "is "+guess), "[0s is ][1s "+guess+"]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEventsAreNotHeldAndAKeyIsMaskedAfterAPause(t *testing.T) {
	got := arrivals(t, "data: s\n", `{"a":1}`, "sk-", "0123456789")
	want := "[0s data: s\n][1m0s {\"a\":1}][2m1s sk-][3m0s **********]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
