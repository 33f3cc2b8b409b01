package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// session runs SQL with the options of one sql command.
type session struct {
	*app
	c *client.Client
	// write holds the write options, and no statements.
	write    canvass.Write
	patience patience
	level    canvass.Level
	csv      bool
	// pairs is the --arg flags, and args is what they bind.
	pairs []string
	args  []any
}

func (a *app) sqlCommand() *cobra.Command {
	s := &session{app: a, patience: patience{queues: true}}
	cmd := &cobra.Command{
		Use:   "sql [SQL]",
		Short: "Run a transaction or a query, or open a shell",
		Long: `Runs SQL as one atomic transaction, or as a query if it only reads. With no SQL, opens a
shell on a terminal, and otherwise reads standard input.

A node that is cut off stores the transaction and answers "pending", with exit status 3.
It will be decided exactly once, and may be rejected: do not send it again.

Beside SQLite's own functions, uuid() makes a key that is safe offline, and
assert(condition, message) rejects the transaction unless the condition holds.`,
		Example: `  canvass sql "UPDATE stock SET qty = qty - 1 WHERE item = 'tea'; SELECT assert(changes() = 1, 'no such item')"
  canvass sql --level tentative --csv "SELECT * FROM stock" > stock.csv
  canvass sql --arg item=tea "SELECT qty FROM stock WHERE item = :item"
  canvass sql < schema.sql`,
		Args:              arguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, args []string) error { return s.start(cmd.Context(), args) },
	}
	f := cmd.Flags()
	f.StringArrayVar(&s.pairs, "arg", nil, "bind :NAME, as `NAME=VALUE`; a plain JSON number is a number, anything else is text (repeatable)")
	levelFlag(cmd, &s.level)
	f.BoolVar(&s.csv, "csv", false, "print rows as CSV that is safe to open in a spreadsheet")
	s.patience.flag(cmd)
	priorityFlag(cmd, &s.write.Priority)
	checkedFlag(cmd, &s.write.Key, "id", parseNonEmpty, "run once under this `KEY`, however often and to whichever member it is sent")
	checkedFlag(cmd, &s.write.Requires, "requires", parseNonEmpty, "reject it unless the transaction `ID` committed")
	checkedFlag(cmd, &s.write.Expires, "expires", parseLifetime, "reject it unless it is decided within `DURATION`")
	checkedFlag(cmd, &s.write.Lock, "lock", parseToken, "reject it unless the lock with this `TOKEN` is still held")
	f.BoolVar(&s.write.Force, "force", false, "store it even if it fails on the tentative view")
	f.BoolVar(&s.write.Migrate, "migrate", false, "turn foreign key actions off, and check the keys at the end")
	return cmd
}

func (s *session) start(ctx context.Context, args []string) (err error) {
	if s.csv && s.json {
		return usage("--csv and --json cannot be used together")
	}
	if s.args, err = parseArgs(s.pairs); err != nil {
		return err
	}
	if s.c, err = s.remote.connect(); err != nil {
		return err
	}
	defer s.c.Close()
	var sql string
	switch {
	case len(args) == 1 && args[0] != "-":
		if sql = args[0]; namesFile(sql) {
			return usage("%s is a file, not SQL; use %s < %s, or %s", sql, s.remote.command("sql"), shellWord(sql), s.remote.command("import "+shellWord(sql)))
		}
	case isTerminal(s.in) && isTerminal(s.out):
		return s.shell(ctx)
	default:
		if isTerminal(s.in) {
			s.note("Reading SQL until the end of input (Ctrl-D).")
		}
		if sql, err = readSQL(s.in); err != nil {
			return err
		}
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	if line := strings.TrimSpace(sql); strings.HasPrefix(line, ".") && !strings.Contains(line, "\n") {
		return s.dot(ctx, line)
	}
	return s.run(ctx, sql)
}

// run runs sql as one transaction or one read, and prints the answer.
func (s *session) run(ctx context.Context, sql string) error {
	sc, err := parseScript(sql)
	if err != nil {
		return err
	}
	if len(sc.statements) == 0 && sc.migrate {
		return usage("foreign keys go off only for one transaction; put the pragma after its BEGIN, or use --migrate")
	}
	if len(sc.statements) == 0 {
		return usage("there is no statement to run")
	}
	sc.bind(s.args)
	reads, err := s.onlyReads(ctx, sc)
	if err != nil {
		return err
	}
	if reads {
		return s.query(ctx, sc)
	}
	t, err := s.store(ctx, sc)
	if t != nil {
		err = sc.locate(t.Results, err)
	}
	if t != nil && t.ID == "" {
		err = fmt.Errorf("%w\nnothing was stored", err)
	}
	if errors.Is(err, canvass.ErrLimit) && len(sql) > canvass.MaxTxnBytes/2 {
		err = fmt.Errorf("%w; %s", err, useImport)
	}
	return s.reportTxn(t, err, s.csv)
}

// onlyReads asks the node only where the first words do not tell. So a mistyped
// SELECT, which the node would not call read-only, is never stored as a write.
func (s *session) onlyReads(ctx context.Context, sc script) (bool, error) {
	if w := s.write; w.Key != "" || w.Requires != "" || w.Lock != 0 || w.Expires != 0 {
		return false, nil // A read would ignore the guard.
	}
	var unclear []string
	for _, stmt := range sc.statements {
		switch verb(stmt.SQL) {
		case "SELECT", "VALUES", "EXPLAIN":
		case "INSERT", "REPLACE", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP":
			return false, nil
		default:
			unclear = append(unclear, stmt.SQL)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	for _, sql := range unclear {
		if reads, err := s.c.ReadOnly(ctx, sql); !reads {
			return false, err
		}
	}
	return true, nil
}

func (s *session) store(ctx context.Context, sc script) (*canvass.Txn, error) {
	w := s.write
	w.Statements, w.Migrate = sc.statements, w.Migrate || sc.migrate
	return s.patience.settle(ctx, s.c, func(ctx context.Context) (*canvass.Txn, error) {
		if !s.patience.none() {
			return s.c.Submit(ctx, w)
		}
		t, err := s.c.Queue(ctx, w)
		if err == nil && t.State == canvass.Pending {
			err = &canvass.PendingError{Txn: t}
		}
		return t, err
	})
}

func (s *session) read(ctx context.Context, stmts ...canvass.Statement) ([]canvass.Result, error) {
	// The node ends a long query itself, and says so.
	ctx, cancel := context.WithTimeout(ctx, canvass.MaxQueryTime+10*time.Second)
	defer cancel()
	results, err := s.c.QueryAll(ctx, s.level, stmts)
	if i := failedAt(results); i >= 0 {
		err = &canvass.QueryError{Message: results[i].Error}
	}
	return results, err
}

func (s *session) query(ctx context.Context, sc script) error {
	results, err := s.read(ctx, sc.statements...)
	if results == nil {
		return err
	}
	err = sc.locate(results, err)
	switch {
	case s.json:
		return cmp.Or(s.printJSON(wire.Answer{Results: resultsJSON(results)}), err)
	case err != nil:
		return err
	default:
		return s.printRows(results, s.csv)
	}
}
