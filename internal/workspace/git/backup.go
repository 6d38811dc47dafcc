package git

import "strings"

// Backup returns the update that keeps a ref's commits reachable after the ref has been moved off them.
func Backup(name, object string) RefUpdate {
	return RefUpdate{Name: "refs/sbx/backup/" + strings.TrimPrefix(name, "refs/") + "-" + object[:12], New: object}
}
