package sqlstate

import (
	"context"
	"fmt"
	"sort"

	"github.com/canvassdb/canvass/internal/guard"
	"github.com/canvassdb/canvass/internal/pb"
)

// layout is a table's columns when some rows changed.
type layout struct {
	table   string
	columns []string
}

// piece is the encoded changes of a round, or of a part of one. It never changes.
type piece struct {
	round   uint64
	data    []byte
	layouts []layout
	// lost stands for changes that were too many to keep.
	lost bool
}

func (p *piece) size() int {
	if p.lost {
		return 0
	}
	const pieceSize, layoutSize = 64, 48
	return pieceSize + len(p.data) + layoutSize*len(p.layouts)
}

// feed is the newest row changes, in memory.
type feed struct {
	pieces []piece
	size   int
	// floor is the last round of which anything may be missing.
	floor uint64
}

func (f *feed) add(pieces []piece, limit int) {
	for _, p := range pieces {
		if p.lost {
			f.floor = p.round
		} else {
			f.pieces, f.size = append(f.pieces, p), f.size+p.size()
		}
	}
	for len(f.pieces) > 0 && (f.size > limit || f.pieces[0].round <= f.floor) {
		f.floor, f.size = max(f.floor, f.pieces[0].round), f.size-f.pieces[0].size()
		f.pieces[0] = piece{}
		f.pieces = f.pieces[1:]
	}
}

// changesAtOnce is the encoded size after which Changes starts no further round.
const changesAtOnce = 256 << 10

// after returns the first pieces of the whole rounds after since, up to last.
func (f *feed) after(since, last uint64) (pieces []piece, through uint64, err error) {
	if since >= last {
		return nil, since, nil
	}
	if since < f.floor {
		return nil, since, fmt.Errorf("the changes up to round %d are %w", f.floor, ErrForgotten)
	}
	size := 0
	for _, p := range f.pieces[sort.Search(len(f.pieces), func(i int) bool { return f.pieces[i].round > since }):] {
		if p.round > last {
			break
		}
		if size >= changesAtOnce && p.round != through {
			return pieces, through, nil
		}
		pieces, size, through = append(pieces, p), size+p.size(), p.round
	}
	return pieces, last, nil
}

// Changes returns the row changes of rounds after since, oldest first, a
// bounded amount at a time, and the round that the answer runs through. Rounds
// that changed nothing are left out. The error wraps ErrForgotten if some are no
// longer kept, as is so of all from before Open or Install.
func (s *Store) Changes(since uint64) (rounds []RoundChanges, through uint64, err error) {
	if err := s.use(context.Background(), func(context.Context, *database) error { return nil }); err != nil {
		return nil, since, err
	}
	s.mu.Lock()
	pieces, through, err := s.shown.feed.after(since, s.shown.Round)
	s.mu.Unlock()
	for _, p := range pieces {
		if len(rounds) == 0 || rounds[len(rounds)-1].Round != p.round {
			rounds = append(rounds, RoundChanges{Round: p.round})
		}
		r := &rounds[len(rounds)-1]
		r.Changes = p.appendChanges(r.Changes)
	}
	return rounds, through, err
}

func (p *piece) appendChanges(changes []Change) []Change {
	ops := [...]string{eventInsert: "insert", eventUpdate: "update", eventDelete: "delete"}
	var id ID
	for d := (decoder{rest: p.data}); d.more(); {
		switch kind := d.uint(); kind {
		case eventTxn:
			id = ID{uint32(d.uint()), d.uint()}
		case eventSchema:
			changes = append(changes, Change{Txn: id, Op: "schema", SQL: string(d.field())})
		default:
			l := p.layouts[d.uint()]
			c := Change{Txn: id, Table: l.table, Op: ops[kind], RowID: int64(d.uint()), Old: decodeRow(d.field()), New: decodeRow(d.field())}
			if len(l.columns) == max(len(c.Old), len(c.New)) {
				c.Columns = l.columns
			}
			changes = append(changes, c)
		}
	}
	return changes
}

func decodeRow(row []byte) []*pb.Value {
	if len(row) == 0 {
		return nil
	}
	return guard.DecodeRow(row)
}
