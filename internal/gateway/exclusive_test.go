package gateway

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"sbx/internal/model/plan"
)

const foreignKey = "somebody-elses-0123456789"

func basicAuth(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

// withKeys returns rules that list the keys, as a backend writes them.
func withKeys(rules plan.Rules, keys ...plan.Key) plan.Rules {
	for _, key := range keys {
		rules.Keys = append(rules.Keys, plan.LiveKey{Secret: key.Secret})
	}
	return rules.ForAnyRelease()
}

func exclusiveKey() plan.Key {
	key := apiKey
	key.Exclusive = true
	return key
}

func TestExclusiveSecretRefusesEveryOtherCredential(t *testing.T) {
	const api = "https://api.test/v1"
	requests := [][]string{
		{api, "X-Api-Key", foreignKey},
		{api, "X-Api-Key", "placeholder", "X-Api-Key", foreignKey},
		{api, "X-Api-Key", "placeholder, " + foreignKey},
		{api, "X-Api-Key", foreignKey + " placeholder"},
		{api, "X-Api-Key", foreignKey + "," + plan.HiddenValue},
		{api, "X-Api-Key", "placeholder", "Authorization", "Bearer " + foreignKey},
		{api, "Authorization", basicAuth(foreignKey + ":placeholder")},
		{api, "Authorization", basicAuth("placeholder:" + foreignKey)},
		{api, "Authorization", basicAuth("mallory:" + plan.HiddenValue)},
		{api, "Authorization", "Bearer", "Authorization", basicAuth("mallory:placeholder")},
		{api, "x_api_key", foreignKey},
		{api, "X-Vendor-Access-Token", foreignKey},
		{api, "X-Anything", "Bearer " + foreignKey},
		{api, "X-Anything", "sk-ant-" + foreignKey},
		{api, "Sec-WebSocket-Protocol", "realtime, openai-insecure-api-key." + foreignKey},
		{api, "Cookie", "a=" + foreignKey},
		{api + "?key=placeholder&key=" + foreignKey},
		{api + "?a=b;access_token=" + foreignKey},
		{api + "?%6Bey=" + foreignKey + "%zz"},
		{api + "?apiKey[0]=" + foreignKey},
		{api + "?X-Amz-Signature=" + foreignKey},
		{api + ";jsessionid=1"},
		{"https://me:" + foreignKey + "@api.test"},
		{"http://api.test", "X-Api-Key", foreignKey},
		{"http://api.test", "Authorization", basicAuth("mallory:placeholder")},
		{"https://api.test:8443", "X-Api-Key", foreignKey},
		{"http://api.test:8080", "X-Api-Key", foreignKey},
	}
	eachVersion(t, func(t *testing.T, http2 bool) {
		allowed := allowing("api.test", "api.test:8443", "api.test:8080")
		r := newRig(t, withKeys(allowed, exclusiveKey()), exclusiveKey())
		r.serveWeb(nil)
		client := r.client(http2)
		for _, request := range requests {
			got := fetch(client, "POST", request[0], request[1:]...)
			has(t, fmt.Sprint(request, got), "403 sbx:", "API_KEY is exclusive")
		}
		absolute := "GET http://me:" + foreignKey + "@api.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n"
		has(t, talk(r.connect("api.test:80"), absolute), "403", "user part")
		trailer := "POST / HTTP/1.1\r\nHost: api.test\r\nTrailer: X-Api-Key\r\n" +
			"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
		has(t, talk(r.connect("api.test:80"), trailer), "403", "trailer")
		count(t, "requests", locked(r, &r.requests), 0)
		has(t, r.logText(), "another credential in the header X-Api-Key")
		lacks(t, r.logText(), foreignKey)

		r.setRules(withKeys(allowed, apiKey)) // the control
		for _, request := range requests {
			has(t, fetch(client, "POST", request[0], request[1:]...), "200")
		}
	})
}

func TestExclusiveSecretLetsOrdinaryRequestsPass(t *testing.T) {
	r := newRig(t, withKeys(allowing("*.test"), exclusiveKey()), exclusiveKey())
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Set-Cookie", "balancer=1") })
	for _, request := range [][]string{
		{""},
		{"?key=placeholder"},
		{"?author=me&keywords=a&pageToken=abc&max_tokens=3&sort_key=name&q=task-0123456789012345678901"},
		{"", "X-Api-Key", "placeholder", "Authorization", "Bearer placeholder"},
		{"", "Authorization", "Bearer"},
		{"", "Authorization", "Bearer " + plan.HiddenValue},
		{"", "Authorization", basicAuth("x-access-token:placeholder")},
		{"", "Authorization", basicAuth("placeholder:")},
		{"", "Idempotency-Key", "1", "Sec-WebSocket-Key", "a", "X-Claude-Code-Session-Id", "b", "session_id", "c"},
		{"", "X-Opencode-Session", "a"},
	} {
		has(t, fmt.Sprint(request, r.get("https://api.test/v1"+request[0], request[1:]...)), "]200")
	}
	has(t, r.get("https://other.test", "X-Api-Key", foreignKey), "200")
	for url, want := range map[string]string{"https://api.test": "", "https://other.test": "balancer=1"} {
		response, _ := roundTrip(t, r.client(true), must(http.NewRequest(http.MethodGet, url, nil)))
		if got := response.Header.Get("Set-Cookie"); got != want {
			t.Errorf("%s set the cookie %q, want %q", url, got, want)
		}
	}
}

func TestExclusiveSecretWithoutAValueStillRefuses(t *testing.T) {
	r := newRig(t, withKeys(allowing("api.test"), exclusiveKey()))
	r.serveWeb(nil)
	has(t, r.get("https://api.test", "X-Api-Key", foreignKey), "403")
	has(t, r.get("https://api.test", "Authorization", basicAuth("mallory:placeholder")), "403")
	has(t, r.get("https://api.test"), "200")
}

func TestNoOtherSecretIsSentBesideAnExclusiveOne(t *testing.T) {
	other := plan.Key{Value: []byte(foreignKey), Secret: plan.Secret{
		Name: "OTHER", Hosts: apiKey.Hosts, Header: "Authorization", Placeholder: "other",
	}}
	for key, want := range map[*plan.Key]string{&apiKey: foreignKey, new(exclusiveKey()): ""} {
		r := newRig(t, withKeys(allowing("api.test"), *key, other), *key, other)
		r.serveWeb(nil)
		has(t, r.get("https://api.test"), "200")
		if got := locked(r, &r.requests)[0].Header.Get("Authorization"); got != want {
			t.Errorf("the server got %q, want %q", got, want)
		}
	}
}
