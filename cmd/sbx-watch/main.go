// Command sbx-watch implements `sbxctl watch`, which executes it with HOME set.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"sbx/internal/backend"
	"sbx/internal/backend/rootless"
	"sbx/internal/backend/systemd"
	"sbx/internal/cli/watch"
	"sbx/internal/cli/watch/terminal"
	"sbx/internal/cli/watch/web"
	"sbx/internal/host/paths"
	"sbx/internal/model/text"
)

func main() {
	page := flag.Bool("web", false, "serve a page for your browser")
	flag.Parse()
	places := paths.ForUser(os.Getenv("HOME"), os.Getenv)
	backends := []backend.Backend{rootless.New(places)}
	if systemd.Installed() {
		backends = append(backends, systemd.New())
	}
	show := terminal.Run
	if *page {
		show = serve
	}
	if err := show(watch.NewBoard(places, backends...)); err != nil {
		fmt.Fprintln(os.Stderr, "sbxctl:", text.Block(err.Error()))
		os.Exit(1)
	}
}

// serve does not open a browser, since that would put the address and its token in a command line.
func serve(board *watch.Board) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server, err := web.Listen(board)
	if err != nil {
		return err
	}
	fmt.Println(server.URL())
	fmt.Fprintln(os.Stderr, "sbxctl: open this address in your browser, and do not share it; Ctrl-C stops the server")
	return server.Serve(ctx)
}
