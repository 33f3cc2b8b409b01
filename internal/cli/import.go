package cli

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

func (a *app) importCommand() *cobra.Command {
	var o canvass.ImportOptions
	cmd := a.command("import FILE", "Load a SQL script, a SQLite file or CSV", func(ctx context.Context, c *client.Client, args []string) error {
		return a.importFile(ctx, c, args[0], o)
	})
	cmd.Long = `Loads a file of any size, all or nothing. It needs a majority in reach. A FILE of - is
standard input. Most files need no flags: if a CSV file is ambiguous, the error names
the one that settles it.`
	cmd.Example = `  canvass import shop.db
  canvass import prices.csv --table price`
	f := cmd.Flags()
	f.SortFlags = false
	choiceFlag(cmd, &o.Format, "format", "the file's `FORMAT`, if its name and content do not tell", "sql", "sqlite", "csv")
	f.StringVar(&o.Encoding, "encoding", "", "the `ENCODING` of text that is not UTF-8, such as windows-1252")
	f.StringVar(&o.Table, "table", "", "CSV: the `TABLE` to fill, created if missing (default: the file's name)")
	f.StringVar(&o.Separator, "separator", "", "CSV: the `CHARACTER` between cells, or tab")
	f.BoolVar(&o.NoHeader, "no-header", false, "CSV: the first row is data")
	checkedFlag(cmd, &o.HeaderLine, "header-line", between(1, math.MaxInt32), "CSV: the header is on line `N`")
	choiceFlag(cmd, &o.DateOrder, "date-order", "CSV: the `ORDER` of a date's parts", "dmy", "mdy", "ymd", "keep")
	choiceFlag(cmd, &o.Decimal, "decimal", "CSV: the decimal `MARK`", "point", "comma")
	f.StringVar(&o.Null, "null", "", "CSV: `TEXT` that stands for an empty cell, such as N/A")
	cmd.MarkFlagsMutuallyExclusive("no-header", "header-line")
	return cmd
}

func (a *app) importFile(ctx context.Context, c *client.Client, path string, o canvass.ImportOptions) error {
	file, size, err := a.openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if path != standardStream {
		o.Name = filepath.Base(path)
		// The node sees one file, and would miss the rows that are still in the other.
		if info, err := os.Stat(path + "-wal"); err == nil && info.Size() > 0 {
			return wire.Invalid("%s-wal holds changes that %[1]s may lack; close the program that uses it, or import a copy made with sqlite3's .backup", path)
		}
	}
	r, done := a.withProgress(file, size)
	imported, err := c.Import(ctx, r, o)
	if done(); imported == nil || imported.Txn == nil {
		return err
	}
	if a.json {
		answer := writeAnswer(imported.Txn)
		answer.Import = &wire.Import{Format: imported.Format, Table: imported.Table, Statements: imported.Statements, Rows: imported.Rows, Notes: imported.Notes}
		return cmp.Or(a.printJSON(answer), err)
	}
	for _, note := range imported.Notes {
		a.note("Note: %s", note)
	}
	if err != nil {
		return a.reportTxn(imported.Txn, err, false)
	}
	what := text.Count(imported.Rows, "row")
	if imported.Table != "" {
		what += " into " + imported.Table
	}
	return a.say("Imported %s (committed %s in round %d).", what, imported.Txn.ID, imported.Txn.Round)
}
