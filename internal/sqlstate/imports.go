package sqlstate

import (
	"context"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

const (
	maxImportID    = 64
	maxImportParts = 1 << 20
	// pieceSize keeps a large part from having to fit in SQLite's heap.
	pieceSize = 256 << 10
)

func (m *machine) runImportOp(ctx context.Context, t *txn) (*pb.Outcome, error) {
	op := t.body.ImportOp
	switch {
	case len(op.Id) == 0 || len(op.Id) > maxImportID:
		return rejected("an import's id must have 1 to %d bytes", maxImportID), nil
	case op.Part > maxImportParts:
		return rejected("an import may have at most %d parts", maxImportParts), nil
	case op.Kind == pb.ImportOp_STAGE:
		return m.stage(t)
	case op.Kind == pb.ImportOp_ABORT:
		return committed(), m.dropImport(op.Id)
	case op.Kind != pb.ImportOp_RUN:
		return rejected("import operation %d is unknown", int32(op.Kind)), nil
	}
	out, err := m.runImport(ctx, t)
	if err != nil {
		return nil, err
	}
	return out, m.dropImport(op.Id)
}

// stage stores a part as its encoded body. A part that is sent again replaces the first.
func (m *machine) stage(t *txn) (*pb.Outcome, error) {
	op := t.body.ImportOp
	part := []any{op.Id, int64(op.Part)}
	var size, replaced int64
	if _, err := scan(m.w, `SELECT bytes FROM _canvass_imports WHERE id = ?`, part[:1], &size); err != nil {
		return nil, err
	}
	if _, err := scan(m.w, `SELECT sum(length(data)) FROM _canvass_parts WHERE id = ? AND part = ?`, part, &replaced); err != nil {
		return nil, err
	}
	if size += int64(len(t.Body)) - replaced; size > m.lim.importBytes {
		return rejected("an import may have at most %d MiB: split it", m.lim.importBytes>>20), m.dropImport(op.Id)
	}
	if err := m.w.Own(`REPLACE INTO _canvass_imports VALUES(?, ?, ?)`, nil, op.Id, size, int64(m.Index+1)); err != nil {
		return nil, err
	}
	if err := m.pruneImports(); err != nil {
		return nil, err
	}
	if err := m.w.Own(`DELETE FROM _canvass_parts WHERE id = ? AND part = ?`, nil, part...); err != nil {
		return nil, err
	}
	for at := 0; at < len(t.Body); at += pieceSize {
		piece := t.Body[at:min(at+pieceSize, len(t.Body))]
		if err := m.w.Own(`INSERT INTO _canvass_parts VALUES(?, ?, ?, ?)`, nil, op.Id, int64(op.Part), int64(at/pieceSize), piece); err != nil {
			return nil, err
		}
	}
	return committed(), nil
}

func (m *machine) runImport(ctx context.Context, t *txn) (*pb.Outcome, error) {
	op := t.body.ImportOp
	var staged int64
	_, err := scan(m.w, `SELECT count(*) FROM _canvass_parts WHERE id = ? AND part < ? AND piece = 0`, []any{op.Id, int64(op.Part)}, &staged)
	switch {
	case err != nil:
		return nil, err
	case uint64(staged) < op.Part:
		return rejected("only %d of the import's %d parts are staged, so nothing was imported: start it again", staged, op.Part), nil
	case !t.alone:
		return nil, guard.ErrAlone
	}
	g := m.guarded(t)
	g.Body = &pb.Body{Atomic: true, Migrate: true, Time: t.body.Time, Seed: t.body.Seed, Budget: t.body.Budget}
	g.More = func(part int) ([]*pb.Statement, []uint64, error) {
		if uint64(part) >= op.Part {
			return nil, nil, nil
		}
		return m.readPart(op.Id, part)
	}
	return m.w.RunAlone(ctx, g)
}

func (m *machine) readPart(id []byte, part int) ([]*pb.Statement, []uint64, error) {
	var data []byte
	err := m.w.Own(`SELECT data FROM _canvass_parts WHERE id = ? AND part = ? ORDER BY piece`, func(s *sqlite3.Stmt) error {
		data = append(data, s.ColumnRawBlob(0)...)
		return nil
	}, id, int64(part))
	if err != nil {
		return nil, nil, err
	}
	var b pb.Body
	if b.UnmarshalVT(data) != nil || b.ImportOp == nil {
		return nil, nil, errEncoding("a staged part of an import")
	}
	if len(b.Statements) == 0 {
		// No statements would mean that no parts follow.
		return []*pb.Statement{{Sql: "SELECT 0"}}, nil, nil
	}
	return b.Statements, b.ImportOp.Lines, nil
}

func (m *machine) dropImport(id []byte) error {
	if err := m.w.Own(`DELETE FROM _canvass_parts WHERE id = ?`, nil, id); err != nil {
		return err
	}
	return m.w.Own(`DELETE FROM _canvass_imports WHERE id = ?`, nil, id)
}

// pruneImports drops the imports that have long had no new part, and those
// that have waited longest if there are too many or they are too large together.
func (m *machine) pruneImports() error {
	var drop [][]byte
	var count, bytes int64
	err := m.w.Own(`SELECT id, bytes, touched FROM _canvass_imports ORDER BY touched DESC`, func(s *sqlite3.Stmt) error {
		count++
		bytes += s.ColumnInt64(1)
		if count > m.lim.imports || bytes > m.lim.importBytes || uint64(s.ColumnInt64(2))+m.lim.importIdle < m.Index {
			drop = append(drop, s.ColumnBlob(0, nil))
		}
		return nil
	})
	for i := 0; err == nil && i < len(drop); i++ {
		err = m.dropImport(drop[i])
	}
	return err
}
