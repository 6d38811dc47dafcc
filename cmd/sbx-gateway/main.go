// Command sbx-gateway is one sandbox's only way to the network. A backend starts it.
package main

import (
	"fmt"
	"os"

	"sbx/internal/gateway"
	"sbx/internal/model/text"
)

func main() {
	if err := gateway.Main(); err != nil {
		fmt.Fprintln(os.Stderr, "sbx-gateway:", text.Block(err.Error()))
		os.Exit(1)
	}
}
