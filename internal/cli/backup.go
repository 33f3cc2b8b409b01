package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
)

func (a *app) backupCommand() *cobra.Command {
	var asSQL bool
	cmd := a.command("backup FILE", "Write the committed data to a plain SQLite file", func(ctx context.Context, c *client.Client, args []string) error {
		if !asSQL && strings.EqualFold(filepath.Ext(args[0]), ".sql") {
			return usage("%s would be a binary SQLite file; add --sql for a SQL dump, or choose another name", args[0])
		}
		fill := func(w io.Writer) error { return c.Backup(ctx, w) }
		if asSQL {
			fill = func(w io.Writer) error { return c.Dump(ctx, w) }
		}
		return a.backup(args[0], fill)
	})
	cmd.Long = `Writes what this node has committed, as of one moment, while it goes on working. Pending
transactions are not in it. FILE is replaced only by a whole backup; - is standard output.`
	cmd.Flags().BoolVar(&asSQL, "sql", false, "write a SQL dump instead")
	return cmd
}

func (a *app) backup(path string, fill func(io.Writer) error) error {
	if path == standardStream {
		return a.stream(fill)
	}
	// SQLite would play the old file's log into the new one.
	for _, suffix := range []string{"-wal", "-journal"} {
		if _, err := os.Stat(path + suffix); err == nil {
			return fmt.Errorf("%s seems to be in use, since %[1]s%s exists; choose another name", path, suffix)
		}
	}
	size, err := replaceFile(path, fill)
	if err != nil {
		return err
	}
	return a.answer(map[string]any{"file": path, "bytes": size}, "Wrote %s (%s).", path, text.Bytes(size))
}
