package inject

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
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
		secret("own", "X-Own", "Own "),
	})
	if err != nil {
		t.Fatal(err)
	}
	return keys.For(verdict.Target{Name: "a.test", Port: 443})
}

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

// request has a query if name is "?", and otherwise a header.
func request(name, value string) *http.Request {
	if name == "?" {
		return &http.Request{Header: http.Header{}, URL: &url.URL{RawQuery: value}}
	}
	return &http.Request{Header: http.Header{http.CanonicalHeaderKey(name): {value}}, URL: &url.URL{}}
}

func describe(r *http.Request) string { return fmt.Sprint(r.Header, r.URL.RawQuery) }

func TestPlaceholderIsReplacedWhereItIsAndMasked(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"x-api-key", "<api>", "api-secret"},
		{"Authorization", "Bearer <plan>", "Bearer plan-secret"},
		{"Authorization", "Bearer <api>", "Bearer api-secret"},
		{"Authorization", "token <git>", "token git-secret"},
		{"Authorization", "<git>", "git-secret"},
		{"Authorization", "Basic <git>", "Basic git-secret"},
		{"Authorization", basic("me:<git>"), basic("me:git-secret")},
		{"Authorization", basic("<api>:"), basic("api-secret:")},
		{"Authorization", basic("<api>:<git>"), basic("api-secret:git-secret")},
		{"api-key", "<plan>", "plan-secret"},
		{"x-goog-api-key", "<git>", "git-secret"},
		{"PRIVATE-TOKEN", "<git>", "git-secret"},
		{"X-Own", "Own a=<own>", "Own a=own-secret"},
		{"X-Own", "Bearer <own>", "Own own-secret"},
		{"?", "a=%zz;&key=%3Capi%3E&b=<api>", "a=%zz;&key=api-secret&b=<api>"},
	} {
		r := request(c.name, c.value)
		secrets, err := keysFor(t, "-secret\r\n").Inject(r)
		if got, want := describe(r), describe(request(c.name, c.want)); err != nil || got != want {
			t.Errorf("%s %s became %s (%v), want %s", c.name, c.value, got, err, want)
		}
		if echo := secrets[1].Mask(c.want); !strings.Contains(echo, "********") || strings.Contains(echo, "cret") {
			t.Errorf("an echo would show %s", echo)
		}
	}
}

func TestOnlyARequestWithoutACredentialGetsKeysAdded(t *testing.T) {
	for _, c := range []struct {
		name, value string
		added       bool
	}{
		{"Authorization", "Bearer somebody-else", false},
		{"Authorization", basic("me:mine"), false},
		{"api-key", "mine", false},
		{"X-Own", "mine", false},
		{"?", "a=b&key=mine", false},
		{"Authorization", "", true},
		{"Authorization", "Bearer", true},
		{"Authorization", "Bearer " + plan.HiddenValue, true},
		{"Authorization", basic("me:" + plan.PlaceholderStart + "0123"), true},
		{"Idempotency-Key", "<api>", true},
		{"X-Amz-Meta-Api-Key", "<api>", true},
		{"?", "key=&monkey=<api>", true},
	} {
		r, want := request(c.name, c.value), request(c.name, c.value)
		if c.added {
			want.Header.Set("Authorization", "Bearer plan-secret")
			want.Header.Set("X-Api-Key", "api-secret")
			want.Header.Set("X-Own", "Own own-secret")
		}
		if _, err := keysFor(t, "-secret").Inject(r); err != nil || describe(r) != describe(want) {
			t.Errorf("%s %s became %s (%v), want %s", c.name, c.value, describe(r), err, describe(want))
		}
	}
}

func TestErrorForAnInvalidValueHasItsNameButNotTheValue(t *testing.T) {
	for _, r := range []*http.Request{request("Accept", "*/*"), request("api-key", "<api>")} {
		_, err := keysFor(t, "-two\nlines").Inject(r)
		if err == nil || !strings.Contains(err.Error(), "the secret api") || strings.Contains(err.Error(), "-two") {
			t.Errorf("got %v", err)
		}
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

func TestAKeyIsNotPutInTheQueryOfAnotherAccountsRequest(t *testing.T) {
	for credential, replaced := range map[string]bool{"": true, "Bearer somebody-else": false} {
		r := request("?", "key=<api>")
		r.Header.Set("Authorization", credential)
		_, err := keysFor(t, "-secret").Inject(r)
		if err != nil || strings.Contains(r.URL.RawQuery, "secret") != replaced {
			t.Errorf("with %q, got %s (%v)", credential, r.URL.RawQuery, err)
		}
	}
}
