package sqlstate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// randomLog is work of every kind, with much that fails.
type randomLog struct {
	script
	*rand.Rand
}

func newRandomLog(seed uint64, entries int) *randomLog {
	l := &randomLog{Rand: rand.New(rand.NewPCG(seed, 1))}
	l.round(l.entry(1, sql(
		`CREATE TABLE stock(id INTEGER PRIMARY KEY, qty CHECK(qty >= 0), at DEFAULT CURRENT_TIMESTAMP)`,
		`CREATE TABLE sale(id PRIMARY KEY, item REFERENCES stock ON DELETE CASCADE, note) WITHOUT ROWID`,
		`CREATE VIRTUAL TABLE words USING fts5(text)`)))
	for entries > 0 {
		var round []Entry
		for range l.IntN(12) {
			round = append(round, l.randomEntry())
			entries--
		}
		l.round(round...)
	}
	return l
}

func (l *randomLog) randomSQL() string {
	id := l.IntN(12)
	choices := []string{
		`INSERT INTO stock(id, qty) VALUES(%d, 5)`,
		`INSERT OR ROLLBACK INTO stock(id, qty) VALUES(%d, 9)`,
		`UPDATE stock SET qty = qty - 2 WHERE id = %d RETURNING qty`,
		`UPDATE stock SET qty = qty + 1 WHERE id = %d`,
		`UPDATE OR FAIL stock SET qty = qty - 1 WHERE id >= %d`,
		`INSERT INTO sale VALUES(uuid(), %d, randomblob(40))`,
		`DELETE FROM stock WHERE id = %d AND qty < 2`,
		`INSERT INTO words VALUES('w%d ' || hex(randomblob(2)))`,
		`SELECT hex(randomblob(150)), %d`,
	}
	return fmt.Sprintf(choices[l.IntN(len(choices))], id)
}

func (l *randomLog) randomRef() *pb.Ref {
	lane := 1 + l.Uint32N(4)
	if l.IntN(2) == 0 {
		return refTo(ID{lane, l.heads[lane] + 3 - min(l.heads[lane], l.Uint64N(8))})
	}
	return refTo(ID{lane, 1 + l.Uint64N(l.heads[lane]+1)})
}

func (l *randomLog) randomEntry() Entry {
	lane := 1 + l.Uint32N(4)
	b := sql(l.randomSQL())
	switch l.IntN(24) {
	case 0, 1:
		b.Atomic, b.Statements = l.IntN(2) == 0, statements(l.randomSQL(), l.randomSQL(), l.randomSQL())
	case 2, 3, 4:
		key := l.IntN(60)
		b = keyed(fmt.Sprint(key), fmt.Sprintf(`SELECT hex(randomblob(%d))`, 4*key+l.IntN(2)))
	case 5, 6, 7:
		b.Requires = l.randomRef()
	case 8, 9:
		b.Original = l.randomRef()
	case 10:
		b = migrate(fmt.Sprintf(`CREATE TABLE t%d AS SELECT * FROM stock`, l.IntN(5)))
	case 11:
		b = sql(fmt.Sprintf(`DROP TABLE t%d`, l.IntN(5)))
	case 12, 13:
		b = &pb.Body{LockOp: &pb.LockOp{
			Kind: pb.LockOp_Kind(1 + l.IntN(5)), Items: []string{fmt.Sprint(l.IntN(9))},
			TtlMs: 1, Token: l.Uint64N(12), Request: l.randomRef(),
		}}
	case 14:
		b.Lock = l.Uint64N(12)
	case 15:
		b.ImportOp = &pb.ImportOp{Kind: pb.ImportOp_Kind(1 + l.IntN(2)), Id: []byte{byte(l.IntN(3))}, Part: l.Uint64N(2)}
	case 16:
		return l.entry(lane, nil)
	}
	// Lane 4 hears of its outcomes only now and then.
	if lane != 4 || l.IntN(100) == 0 {
		b.Delivered = l.heads[lane]
	}
	return l.entry(lane, b)
}

// replicated renders all that must be the same on every replica.
func (r *replica) replicated() string {
	var b strings.Builder
	fmt.Fprintln(&b, r.shown.header, r.db.machine.lanes, r.Locks())
	check(r.t, r.readOwn(func(q querier) error {
		for _, query := range []string{
			`SELECT * FROM stock`, `SELECT * FROM sale`, `SELECT * FROM words_data`, `SELECT name, sql FROM sqlite_schema`,
			`SELECT first, lane, seq, state, lease, data FROM _canvass_kept`, `SELECT * FROM _canvass_tombstones`,
			`SELECT * FROM _canvass_keys`, `SELECT * FROM _canvass_claims`, `SELECT * FROM _canvass_imports`,
		} {
			err := q.Own(query, func(s *sqlite3.Stmt) error {
				for i := range s.ColumnCount() {
					fmt.Fprintf(&b, "%q ", s.ColumnText(i))
				}
				return b.WriteByte('\n')
			})
			if err != nil {
				return err
			}
		}
		return nil
	}))
	return b.String()
}

func TestReplicasAgreeHoweverTheyGetThere(t *testing.T) {
	seeds := uint64(2)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		log := newRandomLog(seed, 1500)
		whole := newReplica(t, smallLimits())
		want := whole.apply(log.rounds...)
		if h := whole.shown.header; h.Oldest == 1 || h.Tombstones <= whole.lim.tombstones || h.Keys <= whole.lim.keys || h.LastToken == 0 {
			t.Fatalf("seed %d leaves some rule untried: %+v", seed, h)
		}

		starts, index := map[uint64]bool{}, uint64(1)
		for _, round := range log.rounds {
			starts[index] = true
			index += uint64(len(round.Entries))
		}

		lim := smallLimits()
		lim.chunk, lim.batch = 200, 10
		r := newReplica(t, lim)
		var outcomes []*pb.Outcome
		for rest := log.rounds; len(rest) > 0; {
			n := min(len(rest), 1+log.IntN(4))
			rounds := slices.Clone(rest[:n])
			for i := range rounds {
				rounds[i].Decision = &pb.Decision{Votes: make([]*pb.Mark, log.IntN(50))}
			}
			a := r.apply(rounds...)
			if digest, _ := whole.Digest(a.Round); !bytes.Equal(digest, a.Digest) || a.FirstIndex != uint64(len(outcomes)+1) {
				t.Fatalf("seed %d: round %d differs", seed, a.Round)
			}
			if oldest, _ := r.IndexRange(); !starts[oldest] {
				t.Fatalf("seed %d: the history starts at %d, within a round", seed, oldest)
			}
			outcomes, rest = append(outcomes, a.Outcomes...), rest[n:]
			switch log.IntN(25) {
			case 0, 1:
				r.restart()
			case 2:
				joiner := newReplica(t, lim)
				_, err := joiner.Install(r.snapshot())
				check(t, err)
				r = joiner
			}
		}
		if !slices.EqualFunc(outcomes, want.Outcomes, (*pb.Outcome).EqualVT) {
			t.Errorf("seed %d: the outcomes differ", seed)
		}
		for _, held := range []*replica{r, whole} {
			held.Release()
			_, err := held.Sync()
			check(t, err)
		}
		if r.replicated() != whole.replicated() {
			t.Errorf("seed %d: the states differ", seed)
		}
	}
}

func TestViewForetellsWhatApplyDoes(t *testing.T) {
	log := newRandomLog(7, 400)
	var pending []Entry
	for _, round := range log.rounds[20:] {
		for _, e := range round.Entries {
			var b pb.Body
			if check(t, b.UnmarshalVT(e.Body)); b.LockOp != nil || b.ImportOp != nil {
				e.Body = nil
			}
			pending = append(pending, e)
		}
	}
	lim := defaultLimits()
	lim.viewMemory = 4
	r := newReplica(t, lim)
	r.apply(log.rounds[:20]...)
	v := r.view()
	for part := range slices.Chunk(pending, 37) {
		check(t, v.Add(t.Context(), 5, part))
	}
	r.apply(Round{Number: 21, Time: 5, Entries: pending})
	for _, query := range []string{`SELECT * FROM stock`, `SELECT * FROM sale`, `SELECT * FROM words`} {
		v.want(query, r.rows(query))
	}
}

func TestDigestSeesRowsOutcomesAndTime(t *testing.T) {
	digest := func(seed, statement string, time int64) string {
		r := newCounter(t, defaultLimits())
		// This stands for a replica whose rows have gone wrong.
		check(t, r.db.machine.w.Own(`UPDATE c SET n = `+seed, nil))
		round := r.round(r.entry(1, sql(statement)))
		round.Time = time
		return string(r.apply(round).Digest)
	}
	if a, b := digest("1", increment, 1), digest("1", increment, 1); a != b {
		t.Error("equal histories differ")
	}
	if digest("1", increment, 1) == digest("2", increment, 1) {
		t.Error("a row change is not in the digest")
	}
	if digest("1", `SELECT n FROM c`, 1) == digest("2", `SELECT n FROM c`, 1) {
		t.Error("an outcome is not in the digest")
	}
	if digest("1", increment, 1) == digest("1", increment, 2) {
		t.Error("the round's time is not in the digest")
	}
}
