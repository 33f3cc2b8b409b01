package cli

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/peterh/liner"

	"github.com/canvassdb/canvass"
)

func TestDraftGathersTransactions(t *testing.T) {
	for name, c := range map[string]struct {
		lines, want []string
		fails       bool
	}{
		"a line each":   {lines: []string{"A;", "B;"}, want: []string{"A;", "B;"}},
		"one line":      {lines: []string{"A; B;"}, want: []string{"A;\nB;"}},
		"several lines": {lines: []string{"A ';", "';"}, want: []string{"A ';\n';"}},
		"begin":         {lines: []string{"begin;", "A;", "B;", "commit; C;"}, want: []string{"begin;\nA;\nB;\ncommit;", "C;"}},
		"rollback":      {lines: []string{"BEGIN; A;", "ROLLBACK;", "B;"}, want: []string{"B;"}},
		"unfinished":    {lines: []string{"BEGIN;", "A;"}},
		"no begin":      {lines: []string{"A; ROLLBACK;"}, fails: true},
		"savepoint":     {lines: []string{"BEGIN; A;", "ROLLBACK TO s;"}, fails: true},
		"trigger": {
			lines: []string{"CREATE TRIGGER x BEGIN", "A;", "END;"},
			want:  []string{"CREATE TRIGGER x BEGIN\nA;\nEND;"},
		},
	} {
		var (
			d      draft
			got    []string
			failed bool
		)
		for _, line := range c.lines {
			ready, err := d.add(line)
			got, failed = append(got, ready...), failed || err != nil
		}
		if !slices.Equal(got, c.want) || failed != c.fails {
			t.Errorf("%s: got %q, failed %v", name, got, failed)
		}
	}
}

func TestHistoryIsPrivateAndComesBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	t.Setenv("CANVASS_HISTORY_FILE", path)
	h := openHistory(new(liner.State), t.Errorf)
	h.add("SELECT a -- why", false)
	h.add("FROM t", false)
	h.add("  LIMIT 1;", true)
	h.add(strings.Repeat("x", maxHistoryEntry+1), true)
	openHistory(new(liner.State), t.Errorf).add(".tables", true)
	if data, err := os.ReadFile(path); string(data) != "SELECT a -- why\nFROM t LIMIT 1;\n.tables\n" {
		t.Errorf("the file holds %q, %v", data, err)
	}
	if info, err := os.Stat(path); err != nil || filepath.Separator == '/' && info.Mode() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
}

func TestHalfAFileReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	for _, c := range []struct {
		data string
		err  error
	}{{"whole", nil}, {"ha", io.ErrUnexpectedEOF}} {
		_, err := replaceFile(path, func(w io.Writer) error {
			_, _ = io.WriteString(w, c.data)
			return c.err
		})
		data, _ := os.ReadFile(path)
		if files, _ := os.ReadDir(dir); !errors.Is(err, c.err) || string(data) != "whole" || len(files) != 1 {
			t.Errorf("after %q: error %v, content %q, folder %v", c.data, err, data, files)
		}
	}
}

func TestSQLPastALimitPointsToImport(t *testing.T) {
	_, tooLong := readSQL(strings.NewReader(strings.Repeat(" ", canvass.MaxTxnBytes+1)))
	_, tooMany := parseScript(strings.Repeat("A;", canvass.MaxStatements+1))
	for _, err := range []error{tooLong, tooMany} {
		if !errors.Is(err, canvass.ErrLimit) || !strings.Contains(err.Error(), "canvass import") {
			t.Errorf("got %v", err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for s, want := range map[string]int64{"1024": 1024, "16 MiB": 16 << 20, "1.5k": 1536, "2GB": 2e9, "0": 0, "-1M": 0, "5x": 0, "M": 0, "1e30": 0} {
		if got, err := parseSize(s); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d, %v", s, got, err)
		}
	}
}

func TestDoorHoldsAnEarlyRequestBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &door{opened: make(chan struct{})}
		ask := func() int {
			w := httptest.NewRecorder()
			d.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/readyz", nil))
			return w.Code
		}
		if status := ask(); status != http.StatusServiceUnavailable {
			t.Errorf("while joining: %d", status)
		}
		time.AfterFunc(startGrace/2, func() { d.open(http.NotFoundHandler()) })
		if status := ask(); status != http.StatusNotFound {
			t.Errorf("just before opening: %d", status)
		}
	})
}

func TestStatusOfAStalledRound(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	var b strings.Builder
	err := writeStatus(&b, canvass.Status{
		Name: "till-1", Cluster: "main", Round: 41, Digest: "0123456789abcdef", Pending: 3, PendingOwn: 2, PendingAge: 300,
		Voters: 3, VotersInReach: 1, Waiting: "one more vote, from 店舗 or x\x1b[2J",
		Open: canvass.OpenRound{Number: 42, Ballots: []canvass.Ballot{{Votes: map[string]string{"till-1": "a1"}}}},
		Members: []canvass.Member{
			{Name: "till-1", Role: canvass.Admin, Voter: true, Self: true, Round: 41},
			{Name: "店舗", Role: canvass.Writer, Voter: true, LastContact: now.Add(-3 * time.Hour), Round: 40, Skew: -600},
			{Name: "x\x1b[2J", Role: canvass.Admin, Voter: true},
		},
	}, now)
	const want = `till-1 in main: CUT OFF, so writes are stored and stay pending

Round         41 (digest 0123456789ab)
Pending       3 (2 from this node), the oldest for 5 min
Waiting       one more vote, from 店舗 or x\x1b[2J
Votes         round 42, ballot 0: till-1 for agent a1
Voters        1 of 3 in reach; a majority is 2
Light server  none in reach
Clock         店舗 differs from this node by 10 min; set one of them right

MEMBER    VOTER  ROLE    LAST CONTACT  ROUND  CLOCK SKEW
till-1    yes    admin   this node     41     -
店舗      yes    writer  away for 3 h  40     10 min behind
x\x1b[2J  yes    admin   away          0      -
`
	if b.String() != want || err != nil {
		t.Errorf("got %v:\n%s", err, b.String())
	}
}
