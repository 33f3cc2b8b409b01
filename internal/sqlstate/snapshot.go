package sqlstate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
)

// Snapshot writes a whole copy of the database to path, without holding up
// Apply, and returns its position. If a round is partly applied, it waits for
// the rest. The copy is a SQLite file followed by its SHA-256.
func (s *Store) Snapshot(ctx context.Context, path string) (Position, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Position{}, err
	}
	var h header
	err = s.use(ctx, func(ctx context.Context, db *database) (err error) {
		for {
			moved := s.nextCommit()
			if h, err = db.copyTo(ctx, path, true); !errors.Is(err, errMidRound) {
				return err
			}
			select {
			case <-moved:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	if err == nil {
		err = withFile(path, os.O_RDWR, seal)
	}
	if err != nil {
		removeDatabase(path)
		return Position{}, fmt.Errorf("cannot write a snapshot to %s: %w", path, err)
	}
	return h.position(), nil
}

func seal(f *os.File) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return err
	}
	if _, err := f.Write(sum.Sum(nil)); err != nil {
		return err
	}
	return f.Sync()
}

var errMidRound = errors.New("a round is partly applied")

// copyTo copies the last commit, page by page, over the file at path.
func (db *database) copyTo(ctx context.Context, path string, wholeRound bool) (header, error) {
	r, err := db.readers.begin()
	if err != nil {
		return header{}, err
	}
	// The copy fills this connection's memory, so it does not go back to the pool.
	defer r.Close()
	db.log.pins.Add(1)
	defer db.log.pins.Add(-1)
	h, err := loadHeader(r)
	if err != nil {
		return h, err
	}
	if wholeRound && h.Done > 0 {
		return h, errMidRound
	}
	removeDatabase(path)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return h, err
	}
	if err := copyPages(ctx, r.Conn(), path); err != nil {
		return h, classify(err)
	}
	return h, withFile(path, os.O_RDWR, func(f *os.File) error { return signCopy(ctx, f) })
}

func copyPages(ctx context.Context, from *sqlite3.Conn, path string) (err error) {
	defer catch(&err)
	b, err := from.BackupInit("main", fileURI(path, "_pragma=journal_mode(off)&_pragma=synchronous(off)"))
	if err != nil {
		return err
	}
	for done := false; !done && err == nil; {
		if err = ctx.Err(); err == nil {
			done, err = b.Step(1024)
		}
	}
	return errors.Join(err, b.Close())
}

// Backup writes the users' data, from one snapshot, as a plain SQLite file
// without our own tables or any trace of them in free pages. It needs room
// beside the database for two copies of it.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	var temps [2]string
	for i := range temps {
		f, err := createTemp(s.path)
		if err != nil {
			return fmt.Errorf("cannot make a backup: %w", err)
		}
		f.Close()
		temps[i] = f.Name()
		defer removeDatabase(f.Name())
	}
	whole, stripped := temps[0], temps[1]
	err := s.use(ctx, func(ctx context.Context, db *database) error {
		_, err := db.copyTo(ctx, whole, false)
		return err
	})
	if err == nil {
		err = strip(ctx, whole, stripped)
	}
	if err != nil {
		return fmt.Errorf("cannot make a backup: %w", errors.Join(ctx.Err(), err))
	}
	removeDatabase(whole)
	return withFile(stripped, os.O_RDONLY, func(f *os.File) error {
		_, err := io.Copy(w, f)
		return err
	})
}

// strip drops our tables from a copy, and packs the rest into another file.
// Unlike plain VACUUM, VACUUM INTO keeps rowids. The connection is guard's
// because the schema may name its functions and modules.
func strip(ctx context.Context, from, to string) (err error) {
	w, err := guard.OpenWriter(guard.Options{Path: from})
	if err != nil {
		return err
	}
	defer w.Close()
	steps := []string{`PRAGMA synchronous = OFF`, `PRAGMA foreign_keys = OFF`, `PRAGMA application_id = 0`}
	for _, table := range ownTables() {
		steps = append(steps, `DROP TABLE `+table)
	}
	for _, sql := range steps {
		if err := w.Own(sql, nil); err != nil {
			return err
		}
	}
	if c := w.Conn(); c != nil {
		c.SetInterrupt(ctx)
	}
	// Other programs would leave page checksums stale, so a backup has none.
	return w.Own(`VACUUM INTO ?`, nil, fileURI(to, "reserve=0"))
}
