package monitor

import (
	"slices"
	"testing"
	"time"

	"sbx/internal/host/paths"
	"sbx/internal/workspace/layer"
)

func TestOnlyLayersWithoutFilesAreDropped(t *testing.T) {
	store := layer.Store(paths.Real(t.TempDir()))
	// Neither layer has its table.
	for _, dir := range []string{"empty/0/upper", "empty/0/work/work", "written/0/upper", "written/1/upper/new"} {
		if _, err := store.Make("layers", dir); err != nil {
			t.Fatal(err)
		}
	}
	dropUnused(store, time.Now().Add(-time.Hour))
	if left := store.Overlays(); len(left) != 2 {
		t.Errorf("a start that may be under way has lost its layer: %q are left", left)
	}
	dropUnused(store, time.Now().Add(time.Hour))
	if left := store.Overlays(); !slices.Equal(left, []string{"written"}) {
		t.Errorf("%q are left", left)
	}
}
