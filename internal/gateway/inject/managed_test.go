package inject

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"

	"sbx/internal/model/plan"
)

const managedValue = "sk-corp-0123456789"

// besideManaged returns a managed key for the header, and a key that the user has chosen freely.
func besideManaged(t *testing.T, header, placeholder, value string) Keys {
	t.Helper()
	keys, err := NewKeys([]plan.Key{
		{
			Secret: plan.Secret{Name: "M", Header: header, Prefix: "Key ", Placeholder: "<M>"},
			Value:  []byte(managedValue), Managed: true,
		},
		{Secret: plan.Secret{Name: "U", Header: "X-Mine", Placeholder: placeholder}, Value: []byte(value)},
	})
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestAManagedKeyGoesOnlyIntoItsOwnHeader(t *testing.T) {
	for _, c := range []struct{ header, name, value, want string }{
		{"X-Api-Key", "X-Api-Key", "<M>", "Key " + managedValue},
		{"X-Api-Key", "X-Api-Key", "before<M>after", "Key " + managedValue},
		{"X-Api-Key", "Authorization", "Bearer <M>", "Key " + managedValue},
		{"X-Api-Key", "Authorization", basic("me:<M>"), "Key " + managedValue},
		{"X-Api-Key", "?", "key=<M>", "Key " + managedValue},
		{"Authorization", "Authorization", basic("me:<M>"), basic("me:" + managedValue)},
		{"Authorization", "Authorization", basic("<M>:x"), "Key " + managedValue},
		{"Authorization", "Authorization", basic("me:x<M>"), "Key " + managedValue},
	} {
		r := request(c.name, c.value)
		// The user's placeholder is a guess at a part of the key.
		masks, err := besideManaged(t, c.header, "0123", "mine").Inject(r)
		if got, want := describe(r), describe(request(c.header, c.want)); err != nil || got != want {
			t.Errorf("%s %s became %s (%v), want %s", c.name, c.value, got, err, want)
		}
		if masks.MaskHeader(r.Header); !strings.HasSuffix(r.Header.Get(c.header), "********") {
			t.Errorf("an echo would show %s", r.Header)
		}
	}
}

func TestAUsersKeyRevealsNothingOfAManagedKeysMask(t *testing.T) {
	want := "<" + strings.Repeat("*", len(managedValue)) + "> was refused"
	for _, guess := range []string{managedValue[:8], "<" + managedValue[:8], "89> was refused", "00> was refused"} {
		r := request("X-Mine", "<U>")
		masks, err := besideManaged(t, "X-Api-Key", "<U>", guess).Inject(r)
		if err != nil {
			t.Fatal(err)
		}
		echo := iotest.OneByteReader(strings.NewReader("<" + managedValue + "> was refused"))
		response := &http.Response{Request: r, Body: io.NopCloser(echo)}
		if err := masks.MaskResponse(response); err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(response.Body); string(got) != want {
			t.Errorf("with the key %q, the user sees %q", guess, got)
		}
	}
}

// suspension is an empty reader that stops this process for longer than holdTimeout.
type suspension struct{}

func (suspension) Read([]byte) (int, error) {
	if err := exec.Command("sh", "-c", "kill -STOP $PPID; sleep 1.1; kill -CONT $PPID").Run(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// The gateway has its user's uid, so they can stop it while a part of an echoed key is on its way.
func TestStoppingTheGatewayDoesNotReleaseAPartOfAKey(t *testing.T) {
	echo := io.MultiReader(strings.NewReader(managedValue[:16]), suspension{}, strings.NewReader(managedValue[16:]))
	got, err := io.ReadAll(Secrets{managedValue}.Reader(echo))
	if err != nil || string(got) != strings.Repeat("*", len(managedValue)) {
		t.Errorf("the user sees %q (%v)", got, err)
	}
}
