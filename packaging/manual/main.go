// Command manual writes the manual pages and the shell completions. It is a separate
// program so that sbxctl does not link the Markdown converter.
//
// From the root of the source: go run ./packaging/manual VERSION DIR
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sbx/internal/cli"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: manual VERSION DIR")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(version, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	pages, err := allPages(cli.Root())
	if err != nil {
		return err
	}
	for _, p := range pages {
		if err := os.WriteFile(filepath.Join(dir, p.file()), p.roff(version), 0o644); err != nil {
			return err
		}
	}
	root := cli.Root()
	return errors.Join(
		root.GenBashCompletionFileV2(filepath.Join(dir, "bash"), true),
		root.GenZshCompletionFile(filepath.Join(dir, "zsh")),
		root.GenFishCompletionFile(filepath.Join(dir, "fish"), true),
	)
}
