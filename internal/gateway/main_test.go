package gateway

import (
	"bytes"
	"testing"

	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

func TestKeysComeFromTheConfigOrFromCredentials(t *testing.T) {
	input, err := wire.Marshal(plan.Gateway{Keys: []plan.Key{{Credential: "k0"}, {Value: []byte("given")}}})
	if err != nil {
		t.Fatal(err)
	}
	config, err := readConfig(bytes.NewReader(input), map[string][]byte{"k0": []byte("decrypted")})
	if err != nil || string(config.Keys[0].Value) != "decrypted" || string(config.Keys[1].Value) != "given" {
		t.Errorf("the keys are %+v, and the error is %v", config.Keys, err)
	}
	if _, err := readConfig(bytes.NewReader(input), nil); err == nil {
		t.Error("a missing credential was accepted")
	}
}
