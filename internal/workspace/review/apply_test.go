package review

import (
	"os"
	"path/filepath"
	"testing"

	"sbx/internal/host/paths"
	"sbx/internal/model/plan"
	"sbx/internal/workspace/layer"
	"sbx/internal/workspace/rules"
	"sbx/internal/workspace/snapshot"
)

func TestApplyingANarrowedListKeepsTheRest(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, store := paths.Real(t.TempDir()), layer.Store(paths.Real(t.TempDir()))
	overlay := layer.NewOverlay(store, &plan.Plan{ID: "run"})
	_, err := overlay.Add(plan.Mount{Source: dir}, false)
	must(err)
	for _, name := range []string{"chosen", "other"} {
		must(os.WriteFile(overlay.Upper(filepath.Join(dir, name)), nil, 0o644))
	}
	h := &Held{id: "run", store: store, layer: overlay, overlay: overlay, rules: rules.New(dir, plan.Guard{})}
	defer h.Close()
	h.writes, err = snapshot.Open(string(store)).LockWrites()
	must(err)
	must(h.list())

	h.Items = h.Items[:1]
	done, err := h.Apply([]string{dir + "/chosen"}, false)
	must(err)
	if _, err := os.Stat(overlay.Upper(dir + "/other")); err != nil || done.Files != 1 || done.Left.Files != 1 {
		t.Errorf("got %+v, and the other change: %v", done, err)
	}
}
