// Canvass runs a node of a shared SQLite database, and talks to one.
// Run "canvass help" for its commands.
package main

import (
	"os"

	"github.com/canvassdb/canvass/internal/cli"
)

// version is set by the release build's linker flags.
var version string

func main() {
	os.Exit(cli.Main(version, os.Args[1:]))
}
