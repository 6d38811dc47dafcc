package account

import (
	"errors"
	"os"
	"testing"
	"time"
)

func TestOutputGivesWhatAProgramPrintsAndHowItEnds(t *testing.T) {
	out, status, err := output([]string{"/bin/sh", "-c", "head -c 100000 /dev/zero; echo unwanted >&2; cat; exit 2"}, patience)
	if len(out) != 100000 || status != notFound || err != nil {
		t.Errorf("%d bytes, status %d, %v", len(out), status, err)
	}
	if _, status, err := output([]string{"/bin/sh", "-c", "kill -9 $$"}, patience); status == 0 || err != nil {
		t.Errorf("a killed program gives status %d, %v", status, err)
	}
	if _, _, err := output([]string{"/no/such/program"}, patience); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing program gives %v", err)
	}
}

func TestOutputGivesUpOnAProgramThatHangs(t *testing.T) {
	if _, _, err := output([]string{"/bin/sleep", "600"}, time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestRootIsFoundAndAStrangerIsNot(t *testing.T) {
	if root, err := ByID(0); err != nil || root.Name != "root" {
		t.Errorf("uid 0 is %+v, %v", root, err)
	}
	if _, err := ByName("no such user"); !errors.Is(err, ErrUnknown) {
		t.Errorf("a stranger gives %v", err)
	}
}
