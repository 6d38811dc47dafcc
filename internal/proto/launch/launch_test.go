package launch

import (
	"testing"

	"sbx/internal/model/fail"
	"sbx/internal/proto/handoff"
	"sbx/internal/proto/wire"
)

func TestAStartReportsWhyTheOtherEndExited(t *testing.T) {
	refusal := fail.New(fail.Denied, "refused")
	for _, said := range []*fail.Error{refusal, nil} {
		backend, file, err := wire.Pair()
		if err != nil {
			t.Fatal(err)
		}
		defer backend.Close()
		setup, err := wire.FromFile(file)
		if err == nil && said != nil {
			err = setup.Send(handoff.Refusal{Failure: said})
		}
		if err != nil {
			t.Fatal(err)
		}
		setup.Close()
		got := fail.From(new(Start).Send(backend, nil, nil))
		if got == nil || (said != nil && *got != *said) || (said == nil && got.Code != fail.InitDied) {
			t.Errorf("after %+v, the start gives %+v", said, got)
		}
	}
}
