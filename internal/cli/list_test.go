package cli

import "testing"

func TestReleasesAreComparedByTheirNumbers(t *testing.T) {
	for release, older := range map[string]bool{
		"": true, "0.2.0": true, "0.9.1": true, "0.10.0": false, "0.10.1": false, "1.0.0": false,
	} {
		if olderRelease(release, "0.10.0") != older {
			t.Errorf("%q", release)
		}
	}
}
