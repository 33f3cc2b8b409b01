package sqlstate

import (
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

const (
	applicationID = 0x436e7673 // "Cnvs"
	formatVersion = 1
)

// Rows of _canvass_state. The others are lanes, by number.
const (
	formatRow = int64(-2)
	headerRow = int64(-1)
)

// schema is all made at the start, so that it has the same order on every replica.
const schema = `
CREATE TABLE _canvass_state(id INTEGER PRIMARY KEY, data);

-- The unbroken history, in chunks of one round each, and the last of each lane in each chunk.
CREATE TABLE _canvass_log(first INTEGER PRIMARY KEY, flags, weight, round, decision, data);
CREATE TABLE _canvass_places(lane, seq, chunk, PRIMARY KEY(lane, seq)) WITHOUT ROWID;

-- Records that outlive it. The lease is NULL until the outcome is delivered.
CREATE TABLE _canvass_kept(first INTEGER PRIMARY KEY, lane, seq, state, lease, round, decision, data);
CREATE UNIQUE INDEX _canvass_kept_place ON _canvass_kept(lane, seq);
CREATE INDEX _canvass_kept_state ON _canvass_kept(state);
CREATE INDEX _canvass_kept_lease ON _canvass_kept(state, lease) WHERE lease IS NOT NULL;

-- Transactions that did not commit, once their records have gone.
CREATE TABLE _canvass_tombstones(n INTEGER PRIMARY KEY, lane, seq);
CREATE INDEX _canvass_tombstones_place ON _canvass_tombstones(lane, seq);

-- The first to use an id key, and resubmissions that ran ahead of their originals.
CREATE TABLE _canvass_keys(n INTEGER PRIMARY KEY, weight, key, work, trimmed, outcome);
CREATE UNIQUE INDEX _canvass_keys_key ON _canvass_keys(key);
CREATE TABLE _canvass_claims(lane, seq, hash, trimmed, outcome);
CREATE UNIQUE INDEX _canvass_claims_place ON _canvass_claims(lane, seq, hash);

CREATE TABLE _canvass_locks(arrival INTEGER PRIMARY KEY, data);

CREATE TABLE _canvass_imports(id PRIMARY KEY, bytes, touched) WITHOUT ROWID;
CREATE TABLE _canvass_parts(id, part, piece, data);
CREATE UNIQUE INDEX _canvass_parts_piece ON _canvass_parts(id, part, piece);
`

func ownTables() (names []string) {
	for _, rest := range strings.Split(schema, "CREATE TABLE ")[1:] {
		name, _, _ := strings.Cut(rest, "(")
		names = append(names, name)
	}
	return names
}

// querier runs our own SQL: a guard.Writer or a guard.Reader.
type querier interface {
	Own(sql string, row func(*sqlite3.Stmt) error, args ...any) error
}

// scan reads the integers of a query's last row, and reports whether there was one.
func scan(q querier, sql string, args []any, into ...*int64) (found bool, err error) {
	err = q.Own(sql, func(s *sqlite3.Stmt) error {
		found = true
		for i, p := range into {
			*p = s.ColumnInt64(i)
		}
		return nil
	}, args...)
	return found, err
}

// checkFormat refuses a file that is neither empty nor ours.
func checkFormat(q querier) (empty bool, err error) {
	var id, objects, version int64
	if _, err := scan(q, `PRAGMA application_id`, nil, &id); err != nil {
		return false, err
	}
	if _, err := scan(q, `SELECT count(*) FROM sqlite_schema`, nil, &objects); err != nil {
		return false, err
	}
	if id == 0 && objects == 0 {
		return true, nil
	}
	if id != applicationID {
		return false, fmt.Errorf("%w: it is a SQLite file that Canvass did not make; move it away, and import it if you want its data", ErrFormat)
	}
	found, err := scan(q, `SELECT data FROM _canvass_state WHERE id = ?`, []any{formatRow}, &version)
	switch {
	case err != nil:
		return false, err
	case !found:
		return false, fmt.Errorf("%w: it has no format version", ErrDamaged)
	case version > formatVersion:
		return false, fmt.Errorf("%w: it has format %d and this release reads format %d; upgrade Canvass", ErrFormat, version, formatVersion)
	}
	return false, nil
}

// prepareFile checks the format of a database, and gives an empty one our tables.
func prepareFile(c plain) error {
	empty, err := checkFormat(c)
	if err != nil || !empty {
		return err
	}
	// SQLite's own checks cannot tell a changed value from a true one.
	if err := c.EnableChecksums("main"); err != nil {
		return err
	}
	return c.exec(fmt.Sprintf(`PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = %d; %s
		INSERT INTO _canvass_state VALUES(%d, %d), (%d, x'%x'); COMMIT`,
		applicationID, schema, formatRow, formatVersion, headerRow, encodeFixed(nil, &header{Oldest: 1})))
}
