package busapi

import (
	"errors"
	"testing"

	"sbx/internal/model/fail"
)

func TestAFailureCrossesTheBusWhole(t *testing.T) {
	sent := fail.New(fail.Denied, "cause\n  detail").WithHint("hint").WithCode(fail.NoPolkit)
	if got := fail.From(FromBus(*ToBusWithCode(sent))); *got != *sent {
		t.Errorf("the private interface gives %+v", got)
	}
	if body := ToBus(sent).Body; len(body) != 1 || body[0] != "cause\n  detail\nhint: hint" {
		t.Errorf("the public interface gives %q", body)
	}
}

func TestAnyOtherErrorMeansThatTheDaemonIsUnreachable(t *testing.T) {
	if got := fail.From(FromBus(errors.New("closed"))); got.Code != fail.NoDaemon {
		t.Errorf("got %+v", got)
	}
}
