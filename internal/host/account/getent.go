package account

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	getentPath = "/usr/bin/getent"
	notFound   = 2 // getent's exit status
	patience   = 20 * time.Second
)

func getent(database string, keys ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out, err := exec.CommandContext(ctx, getentPath, append([]string{"--", database}, keys...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err == nil || (ok && exit.ExitCode() == notFound) {
		return string(out), nil
	}
	return "", fmt.Errorf("cannot look up %s in %s: %w", strings.Join(keys, ", "), database, err)
}
