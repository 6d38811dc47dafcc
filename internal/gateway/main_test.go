package gateway

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"sbx/internal/credential"
	"sbx/internal/model/plan"
	"sbx/internal/proto/wire"
)

func TestKeysComeFromOrdersOrCredentials(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/k0", []byte("from a file"), 0o600); err != nil {
		t.Fatal(err)
	}
	keys := []plan.Key{{Credential: "k0", Secret: plan.Secret{Name: "A"}}, {Value: []byte("given")}}
	input := must(wire.Marshal(plan.Gateway{Keys: keys}))
	orders := must(readOrders(bytes.NewReader(input), credential.Folder(dir)))
	has(t, fmt.Sprintf("%s, %s", orders.Keys[0].Value, orders.Keys[1].Value), "from a file, given")
	_, err := readOrders(bytes.NewReader(input), credential.Folder(t.TempDir()))
	has(t, fmt.Sprint(err), "cannot read the secret A")
}
