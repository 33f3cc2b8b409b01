package sqldriver_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
	"github.com/canvassdb/canvass/sqldriver"
)

var check = apitest.Check

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func open(t *testing.T, url string) *sql.DB {
	db, err := sql.Open("canvass", url)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func count(t *testing.T, db *sql.DB) (n int) {
	t.Helper()
	check(t, db.QueryRow("SELECT count(*) FROM t").Scan(&n))
	return n
}

// bothWays runs a test embedded and over HTTP, on an empty table t.
func bothWays(t *testing.T, test func(*testing.T, *sql.DB)) {
	n := apitest.One(t)
	embedded := sql.OpenDB(sqldriver.Connector(n.Main))
	defer embedded.Close()
	for name, db := range map[string]*sql.DB{"embedded": embedded, "http": open(t, n.URL+"?cluster=main")} {
		n.Exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t(id INTEGER PRIMARY KEY, v UNIQUE)")
		t.Run(name, func(t *testing.T) { test(t, db) })
	}
}

func TestExecAndQuery(t *testing.T) {
	bothWays(t, func(t *testing.T, db *sql.DB) {
		check(t, db.Ping())
		insert, err := db.Prepare("INSERT INTO t(v) VALUES(:v)")
		check(t, err)
		defer insert.Close()
		r, err := insert.Exec(sql.Named("v", "x'00'"))
		check(t, err)
		if id, err := r.LastInsertId(); id != 1 || err != nil {
			t.Errorf("last insert ID %d, %v", id, err)
		}
		_, err = insert.Exec(sql.Named("v", "x'00'"))
		is(t, err, canvass.ErrRejected)

		sent, got, id := time.Date(2026, 3, 1, 9, 30, 0, 5e8, time.FixedZone("", -3600)), time.Time{}, 0
		check(t, db.QueryRow("INSERT INTO t(v) VALUES(?) RETURNING id, v", sent).Scan(&id, sqldriver.Time(&got)))
		if id != 2 || !got.Equal(sent) {
			t.Errorf("returned %d, %v", id, got)
		}
		is(t, db.QueryRow("SELECT 'returning' FROM t WHERE id = 9").Scan(new(string)), sql.ErrNoRows)
		if err := db.QueryRow("SELECT * FROM nowhere").Scan(); err == nil || !strings.Contains(err.Error(), "no such table") {
			t.Errorf("got %v", err)
		}

		once := sqldriver.WithWrite(t.Context(), canvass.Write{Key: t.Name()})
		for range 2 {
			_, err = db.ExecContext(once, "INSERT INTO t(v) VALUES(NULL)")
			check(t, err)
		}
		if n := count(t, db); n != 3 {
			t.Errorf("%d rows", n)
		}
	})
}

func TestTxIsAtomic(t *testing.T) {
	bothWays(t, func(t *testing.T, db *sql.DB) {
		begin := func(values ...byte) (tx *sql.Tx, last sql.Result) {
			tx, err := db.Begin()
			check(t, err)
			reused := make([]byte, 1)
			for _, reused[0] = range values {
				last, err = tx.Exec("INSERT INTO t(v) VALUES(?)", reused)
				check(t, err)
			}
			return tx, last
		}
		tx, _ := begin(1, 2, 1)
		is(t, tx.Commit(), canvass.ErrRejected)
		tx, _ = begin(1)
		check(t, tx.Rollback())

		tx, last := begin(1, 2)
		if n := count(t, db); n != 0 {
			t.Errorf("%d rows before any commit", n)
		}
		_, err := last.LastInsertId()
		is(t, err, errors.ErrUnsupported)
		is(t, tx.QueryRow("SELECT 1").Scan(new(int)), errors.ErrUnsupported)
		check(t, tx.Commit())
		if id, err := last.LastInsertId(); id != 2 || err != nil || count(t, db) != 2 {
			t.Errorf("after commit: ID %d, %v", id, err)
		}

		_, err = db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
		is(t, err, errors.ErrUnsupported)
		// A BEGIN that passed would promise atomicity across calls.
		if _, err = db.Exec("BEGIN"); err == nil {
			t.Error("took a bare BEGIN")
		}
	})
}

func TestCutOff(t *testing.T) {
	n := apitest.Cluster(t, 3)[2]
	n.Exec(t, "CREATE TABLE t(v)")
	n.CutOff(t)
	embedded := sql.OpenDB(sqldriver.Connector(n.Main, sqldriver.Queue(), sqldriver.Level(canvass.Tentative)))
	defer embedded.Close()
	plain := open(t, n.URL)
	_, err := plain.Exec("INSERT INTO t VALUES(1)")
	is(t, err, canvass.ErrNoMajority)
	for i, db := range []*sql.DB{embedded, open(t, n.URL+"?queue&level=tentative")} {
		_, err = db.Exec("INSERT INTO t VALUES(1)")
		is(t, err, canvass.ErrPending)
		if tentative, committed := count(t, db), count(t, plain); tentative != i+1 || committed != 0 {
			t.Errorf("%d tentative rows and %d committed", tentative, committed)
		}
	}
}

func TestABrokenConnectionIsNotRetried(t *testing.T) {
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		writes.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	_, err := open(t, server.URL).ExecContext(context.Background(), "DELETE FROM t")
	is(t, err, sqldriver.ErrUnknownOutcome)
	if writes.Load() != 1 {
		t.Errorf("sent %d times", writes.Load())
	}
}

func TestBadURLs(t *testing.T) {
	for url, want := range map[string]string{
		"ftp://u:hunter2@localhost":              "http://",
		"http://u:hunter2@localhost?level=fresh": "level",
		"http://localhost?tokn=hunter2":          "tokn",
		"http://localhost?timeout=5":             "timeout",
	} {
		if _, err := sql.Open("canvass", url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
