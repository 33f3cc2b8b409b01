package canvass

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/canvassdb/canvass/internal/driver"
	"github.com/canvassdb/canvass/internal/ingest"
	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

const (
	// An import travels as parts of about partBytes, at most partsInFlight of them undecided.
	partBytes     = 512 << 10
	partsInFlight = 4
)

// Backup writes the committed data, from one snapshot, as a plain SQLite file.
func (c *Cluster) Backup(ctx context.Context, w io.Writer) error {
	if err := c.driver.Readable(); err != nil {
		return public(err)
	}
	ctx, cancel := either(ctx, c.ctx)
	defer cancel()
	return c.failed(ctx, c.state.Backup(ctx, w))
}

// Import loads a SQL script, a SQLite file or CSV, all or nothing, in bounded
// memory. It needs a majority in reach. A fault of the file's wraps ErrInvalid;
// other errors are as Execute's.
func (c *Cluster) Import(ctx context.Context, r io.Reader, o ImportOptions) (*Imported, error) {
	if c.role == pb.Role_READER {
		return nil, errorOf(ErrForbidden, "%s is a reader in %s, and cannot import", c.node.Name(), c.Name())
	}
	if err := c.driver.Admits(0, true); err != nil {
		return nil, public(err)
	}
	staging := &staging{cluster: c, id: newClusterID()}
	summary, err := ingest.Read(ctx, r, ingest.Options{
		Name: o.Name, Format: o.Format, Table: o.Table, Separator: o.Separator, Encoding: o.Encoding, DateOrder: o.DateOrder,
		Decimal: o.Decimal, Null: o.Null, NoHeader: o.NoHeader, HeaderLine: o.HeaderLine, TempDir: c.paths.Temp,
		Columns: func(table string) ([]ingest.Column, error) { return c.columns(ctx, table) },
	}, func(stmt *pb.Statement, line uint64) error { return staging.add(ctx, stmt, line) })
	if err == nil {
		err = staging.send(ctx, 0)
	}
	if errors.Is(err, ingest.ErrInput) {
		err = &kindError{ErrInvalid, err}
	}
	if err != nil {
		staging.abort()
		return nil, err
	}
	body := staging.body(pb.ImportOp_RUN)
	body.Atomic, body.Migrate = true, true
	txn, err := c.submitBody(ctx, body, 0, true)
	if txn == nil {
		staging.abort()
		return nil, err
	}
	return &Imported{
		Format: summary.Format, Table: summary.Table, Statements: summary.Statements, Rows: summary.Rows, Notes: summary.Notes, Txn: txn,
	}, err
}

func (c *Cluster) columns(ctx context.Context, table string) ([]ingest.Column, error) {
	quoted := `"` + strings.ReplaceAll(table, `"`, `""`) + `"`
	results, err := c.query(ctx, Linearizable, []*pb.Statement{{Sql: "PRAGMA table_xinfo(" + quoted + ")"}})
	if err != nil {
		return nil, err
	}
	if results[0].Error != "" {
		return nil, errorOf(ErrInvalid, "table %s: %s", quoted, results[0].Error)
	}
	return ingest.ColumnsOf(results[0]), nil
}

// staging sends an import's statements ahead, in parts that change nothing until it is run.
type staging struct {
	cluster *Cluster
	id      []byte
	parts   uint64
	// The part being gathered.
	stmts []*pb.Statement
	lines []uint64
	size  int
	// flight is the parts sent and not yet decided.
	flight []*driver.Ticket
}

func (s *staging) body(kind pb.ImportOp_Kind) *pb.Body {
	body := s.cluster.newBody()
	body.ImportOp = &pb.ImportOp{Kind: kind, Id: s.id, Part: s.parts}
	return body
}

func (s *staging) add(ctx context.Context, stmt *pb.Statement, line uint64) error {
	size := stmt.SizeVT()
	if size > MaxTxnBytes {
		return errorOf(ErrLimit, "line %d: one statement is over the limit of %d MiB", line, MaxTxnBytes>>20)
	}
	if s.size+size > partBytes {
		if err := s.send(ctx, partsInFlight); err != nil {
			return err
		}
	}
	s.stmts, s.lines, s.size = append(s.stmts, stmt), append(s.lines, line), s.size+size
	return nil
}

// send submits what has gathered, and waits until at most so many parts are undecided.
func (s *staging) send(ctx context.Context, undecided int) error {
	c := s.cluster
	if len(s.stmts) > 0 {
		body := s.body(pb.ImportOp_STAGE)
		body.Statements, body.ImportOp.Lines = s.stmts, s.lines
		raw, err := body.MarshalVT()
		if err != nil {
			return err
		}
		ticket, err := c.driver.Submit(lane.Draft{Body: raw}, true)
		if err != nil {
			return public(err)
		}
		s.flight, s.parts, s.stmts, s.lines, s.size = append(s.flight, ticket), s.parts+1, nil, nil, 0
	}
	for ; len(s.flight) > undecided; s.flight = s.flight[1:] {
		ticket := s.flight[0]
		if err := c.awaitWithMajority(ctx, ticket); err != nil {
			return err
		}
		if ticket.Outcome.State != pb.Outcome_COMMITTED {
			return errorOf(ErrLimit, "the import was refused: %s", ticket.Outcome.Error)
		}
	}
	return nil
}

// abort drops the parts. If that cannot be stored, they go in time by a rule of the log.
func (s *staging) abort() {
	if raw, err := s.body(pb.ImportOp_ABORT).MarshalVT(); err == nil && s.parts > 0 {
		_, _ = s.cluster.driver.Submit(lane.Draft{Body: raw}, false)
	}
}
