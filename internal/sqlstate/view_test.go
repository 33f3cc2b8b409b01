package sqlstate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/canvassdb/canvass/internal/pb"
)

type testView struct {
	*View
	t testing.TB
}

func (r *replica) view() testView {
	r.t.Helper()
	v, err := r.View()
	check(r.t, err)
	return testView{v, r.t}
}

func (v testView) want(query, want string) {
	v.t.Helper()
	results, err := v.Query(v.t.Context(), statements(query))
	check(v.t, err)
	if got := render(results[0]); got != want {
		v.t.Fatalf("in the view, %s gave %.200q, want %.200q", query, got, want)
	}
}

func (v testView) try(seq uint64, b *pb.Body) *pb.Outcome {
	v.t.Helper()
	out, err := v.Try(v.t.Context(), 1000, Entry{ID: ID{1, seq}, Body: appendMessage(nil, b)})
	check(v.t, err)
	return out
}

func TestViewAndStoreKeepApart(t *testing.T) {
	r := newCounter(t, defaultLimits())
	v := r.view()
	pending := []Entry{r.entry(1, sql(increment)), r.entry(1, sql(violation)), r.entry(2, migrate(increment)), r.entry(2, acquire("", "a"))}
	check(t, v.Add(t.Context(), 0, pending[:2]))
	check(t, v.Add(t.Context(), 0, pending))
	r.commit(3, sql(`UPDATE c SET n = 100`))
	v.want(`SELECT n FROM c`, "2")
	r.want(`SELECT n FROM c`, "100")
	if v.Round() != 1 || v.Head(9) != 1 || v.Head(1) != 0 || v.Head(3) != 0 || len(r.Locks()) != 0 {
		t.Fatal("the view's base moved")
	}
}

func TestTry(t *testing.T) {
	r := newCounter(t, defaultLimits())
	r.commit(9, keyed("old", next))
	v := r.view()
	if out := v.try(1, sql(next)); render(out.Results[0]) != "2" {
		t.Fatal(render(out.Results[0]))
	}
	wantRejected(t, v.try(2, keyed("k", increment, violation)), "CHECK")
	wantRejected(t, v.try(2, keyed("k", increment, `UPDATE OR ROLLBACK c SET n = -1`)), "CHECK")
	wantRejected(t, v.try(2, migrate(`DROP TABLE c`, `nonsense`)), "syntax")
	wantRejected(t, v.try(2, with(sql(increment), func(b *pb.Body) { b.Expires = 999 })), "expired")
	wantRejected(t, v.try(2, with(sql(increment), func(b *pb.Body) { b.Lock = 1 })), "not held")
	v.want(`SELECT n FROM c`, "2")

	wantCommitted(t, v.try(2, keyed("k", next)))
	if out := v.try(3, keyed("k", next)); out.Repeats.GetSeq() != 2 {
		t.Fatalf("%+v", out)
	}
	wantRepeat(t, v.try(4, keyed("old", next)), ID{9, 2}, "1")
	wantCommitted(t, v.try(5, requiring(refTo(ID{1, 2}), increment)))
	if out := v.try(6, &pb.Body{Statements: statements(increment, `UPDATE OR ROLLBACK c SET n = -1`)}); out.State != pb.Outcome_PARTIAL {
		t.Fatalf("%+v", out)
	}
	wantRejected(t, v.try(7, requiring(refTo(ID{1, 6}), increment)), "did not commit")
	wantCommitted(t, v.try(7, migrate(`ALTER TABLE c ADD m DEFAULT 'new'`)))
	v.want(`SELECT * FROM c`, "5,new")
	r.want(`SELECT * FROM c`, "1")
}

// fill makes a table of 100 rows of a page each, whose n are equal.
func fill(r *replica) {
	r.commit(9, sql(`CREATE TABLE big AS WITH s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 100) SELECT 0 n, zeroblob(3000) pad FROM s`))
}

func TestViewOutlastsTheLogItWasMadeFrom(t *testing.T) {
	for name, prepare := range map[string]func(*replica){
		"in the log":          func(*replica) {},
		"just checkpointed":   func(r *replica) { _ = r.db.log.checkpoint() },
		"after a restart":     (*replica).restart,
		"on a new connection": func(r *replica) { r.commit(9, sql(`SELECT length(randomblob(20000000))`)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, defaultLimits())
			fill(r)
			r.commit(1, sql(`UPDATE big SET n = 1`))
			prepare(r)
			v := r.view()
			for range 3 {
				r.commit(1, sql(`UPDATE big SET n = n + 1`))
				_ = r.db.log.checkpoint() // it may find the log pinned
			}
			v.want(`SELECT sum(n) FROM big`, "100")
			r.view().want(`SELECT sum(n) FROM big`, "400")
		})
	}
}

func TestViewAfterACrash(t *testing.T) {
	r := newReplica(t, defaultLimits())
	fill(r)
	r.want(`SELECT count(*) FROM big`, "100")
	path := filepath.Join(t.TempDir(), "db")
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(r.path + suffix)
		check(t, errors.Join(err, os.WriteFile(path+suffix, data, 0o600)))
	}
	check(t, r.Close())
	var err error
	r.Store, err = Open(path)
	check(t, err)
	r.view().want(`SELECT count(*) FROM big`, "100")
}

func TestViewSpillsAndSurvivesALostConnection(t *testing.T) {
	r := newReplica(t, smallLimits())
	fill(r)
	v := r.view()
	wantCommitted(t, v.try(1, sql(`UPDATE big SET n = 1`)))
	temps := func() int {
		entries, err := os.ReadDir(filepath.Dir(r.path))
		check(t, err)
		return len(entries) - 3
	}
	if temps() == 0 {
		t.Fatal("nothing was spilled")
	}
	if !testing.Short() {
		// This spills SQLite's cache into the overlay, then runs out of memory.
		wantRejected(t, v.try(2, sql(`UPDATE big SET n = 2, pad = zeroblob(60000)`,
			`SELECT length(max(a || '', a || 1, a || 2, a || 3, a || 4)) FROM (SELECT zeroblob(60000000) a)`)), "memory")
	}
	v.want(`SELECT sum(n), sum(length(pad)) FROM big`, "100,300000")
	if v.Close(); temps() != 0 {
		t.Fatal("spilled pages are left")
	}
}

// Every reader must see one whole commit, no older than the last Apply that returned.
func TestReadersRaceWithApplyCheckpointsAndInstall(t *testing.T) {
	r := newReplica(t, smallLimits())
	fill(r)
	query := statements(`SELECT min(n), max(n) FROM big`)
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for _, read := range []func() ([]*pb.Result, error){
		func() ([]*pb.Result, error) { return r.Query(ctx, query) },
		func() ([]*pb.Result, error) {
			v, err := r.View()
			if err != nil {
				return nil, err
			}
			defer v.Close()
			results, err := v.Query(ctx, query)
			if want := fmt.Sprintf("%d,%[1]d", v.Round()-1); err == nil && render(results[0]) != want {
				err = fmt.Errorf("a view of round %d has %s", v.Round(), render(results[0]))
			}
			return results, err
		},
	} {
		wg.Go(func() {
			for ctx.Err() == nil {
				least := int64(r.Position().Round - 1)
				results, err := read()
				if errors.Is(err, ErrStale) || ctx.Err() != nil {
					continue
				}
				if err != nil || results[0].Error != "" {
					t.Error(err, results)
					return
				}
				if row := results[0].Rows[0].Values; row[0].Integer != row[1].Integer || row[0].Integer < least {
					t.Errorf("read %s after %d updates", renderRow(row), least)
					return
				}
			}
		})
	}
	for i := range 100 {
		if r.commit(1, sql(`UPDATE big SET n = n + 1`)); i%30 == 29 {
			_, err := r.Install(r.snapshot())
			check(t, err)
		}
	}
}
