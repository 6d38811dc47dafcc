package edit

import (
	"fmt"
	"os"
	"path/filepath"

	"sbx/policies"
)

// Trust records that the user accepts the repository's file as it was when it was read. If the file has changed since
// then, the new content is not trusted.
func Trust(repo *policies.Repository) error {
	if err := os.MkdirAll(filepath.Dir(repo.TrustFile), 0o700); err != nil {
		return fmt.Errorf("cannot record the trust: %w", err)
	}
	return replaceFile(repo.TrustFile, repo.Fingerprint)
}
