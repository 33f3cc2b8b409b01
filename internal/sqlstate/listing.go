package sqlstate

import (
	"fmt"
	"math"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// Record returns a decided transaction. The error wraps ErrNotFound if it is
// not applied yet, or ErrForgotten if it is no longer kept.
func (s *Store) Record(id ID) (rec *Record, err error) {
	err = s.readOwn(func(q querier) error {
		p, err := findStored(q, id)
		if err != nil {
			return err
		}
		if p != nil {
			rec, err = p.decode()
			return err
		}
		lanes, err := loadLanes(q, id.Lane, id.Lane)
		if err != nil {
			return err
		}
		cause := ErrForgotten
		if id.Seq == 0 || id.Seq > lanes[id.Lane].Head {
			cause = ErrNotFound
		}
		return fmt.Errorf("the transaction is %w", cause)
	})
	return rec, err
}

// Records lists the decided transactions that are kept, leaving out barriers,
// STAGE parts and lock renewals that committed.
func (s *Store) Records(f Filter) ([]*Record, error) {
	if f.Limit <= 0 || f.Limit > MaxRecords {
		f.Limit = MaxRecords
	}
	if f.Before == 0 {
		f.Before = math.MaxInt64
	}
	l := listing{Filter: f}
	return l.result(s.readOwn(l.run))
}

// listing is one call of Records.
type listing struct {
	Filter
	records []*Record
}

func (l *listing) result(err error) ([]*Record, error) {
	if err = unlessEnough(err); err != nil {
		return nil, err
	}
	return l.records, nil
}

func (l *listing) run(q querier) error {
	l.records = nil
	if l.State != pb.Outcome_PENDING && l.State != pb.Outcome_COMMITTED {
		return l.kept(q, l.Before)
	}
	h, err := loadHeader(q)
	if err != nil {
		return err
	}
	parts := []func() error{
		func() error { return l.kept(q, min(l.Before, h.Oldest)) },
		func() error { return l.log(q) },
	}
	if l.Newest {
		slices.Reverse(parts)
	}
	for _, part := range parts {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) kept(q querier, before uint64) error {
	from, order := `_canvass_kept WHERE first > ?1 AND first < ?2`, `first`
	args := []any{bounded(l.After), bounded(before)}
	switch {
	case l.Lane != 0:
		from, order = `_canvass_kept INDEXED BY _canvass_kept_place WHERE first > ?1 AND first < ?2 AND lane = ?3 AND ?4 IN (0, state)`, `seq`
		args = append(args, int64(l.Lane), int64(l.State))
	case l.State != pb.Outcome_PENDING:
		from = `_canvass_kept INDEXED BY _canvass_kept_state WHERE first > ?1 AND first < ?2 AND state = ?3`
		args = append(args, int64(l.State))
	}
	return l.walk(q, from, order, args)
}

func (l *listing) log(q querier) error {
	// The chunk that holds the record after the cursor may start before it.
	var start int64
	if _, err := scan(q, `SELECT max(first) FROM _canvass_log WHERE first <= ?`, []any{bounded(l.After)}, &start); err != nil {
		return err
	}
	flag := int64(chunkListed)
	if l.State == pb.Outcome_COMMITTED {
		flag = chunkCommitted
	}
	args := []any{start, bounded(l.Before), flag}
	if l.Lane == 0 {
		return l.walk(q, `_canvass_log WHERE first >= ? AND first < ? AND flags & ?`, `first`, args)
	}
	return l.walk(q, `_canvass_places CROSS JOIN _canvass_log ON first = chunk
		WHERE chunk >= ? AND chunk < ? AND flags & ? AND lane = ?`, `seq`, append(args, int64(l.Lane)))
}

// walk adds the matching records of some rows, and returns errEnough at the limit.
func (l *listing) walk(q querier, from, order string, args []any) error {
	if l.Newest {
		order += ` DESC`
	}
	var row []packed
	return q.Own(`SELECT `+rowColumns+` FROM `+from+` ORDER BY `+order, func(s *sqlite3.Stmt) error {
		row = row[:0]
		err := unpackRow(s, func(p *packed) error {
			if l.wants(p) {
				row = append(row, *p)
			}
			return nil
		})
		if l.Newest {
			slices.Reverse(row)
		}
		for i := 0; err == nil && i < len(row); i++ {
			err = l.add(&row[i])
		}
		return err
	}, args...)
}

func (l *listing) wants(p *packed) bool {
	return p.flags&recordListed != 0 && p.index > l.After && p.index < l.Before &&
		(l.Lane == 0 || p.Lane == l.Lane) && (l.State == pb.Outcome_PENDING || p.state == l.State)
}

func (l *listing) add(p *packed) error {
	rec, err := p.decode()
	if err != nil {
		return err
	}
	if l.records = append(l.records, rec); len(l.records) == l.Limit {
		return errEnough
	}
	return nil
}
