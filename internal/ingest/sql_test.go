package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/canvassdb/canvass/internal/pb"
)

func fixture(t *testing.T, name string) string {
	b, err := os.ReadFile("testdata/" + name)
	check(t, err)
	return strings.ReplaceAll(string(b), "\r\n", "\n")
}

func isShop(f file) {
	f.Helper()
	for _, c := range [][2]string{
		{"SELECT * FROM sale", "(1,'007','a;\n-- it''s \\n',2)(2,'b',X'00ff',4)(3,'b',9e999,6)"},
		{"SELECT * FROM item", "('007',1.5)('b',-0.25)"},
		{"SELECT count(*) FROM log", "(0)"},
		{"SELECT id FROM notes", "(1)"},
		{"SELECT * FROM sqlite_sequence ORDER BY name", "('other',9)('sale',4)"},
		{"SELECT rowid, title FROM manual('towing')", "(7,'Tugs')"},
		{"SELECT v FROM manual_config WHERE k = 'automerge'", "(8)"},
		{"SELECT rowid FROM word('gate')", "(3)"},
		{"SELECT * FROM stand WHERE west < 2", "(5,1.5,3.0,'north')"},
		{"SELECT name FROM sqlite_schema WHERE name LIKE 'sale%' ORDER BY 1", "('sale')('sale_item')('sale_log')"},
		{"PRAGMA integrity_check", "('ok')"},
	} {
		same(f, c[0], f.query(c[0]), c[1])
	}
}

const otherTable = "CREATE TABLE other(id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO other VALUES(9); DELETE FROM other"

func TestEveryFormOfTheShopLoads(t *testing.T) {
	source := newFile(t, fixture(t, "shop.sql"))
	for name, text := range map[string]string{
		"script":   fixture(t, "shop.sql"),
		"sqlite3":  fixture(t, "sqlite3.dump.sql"),
		"windows":  bom + strings.ReplaceAll(fixture(t, "sqlite3.dump.sql"), "\n", "\r\n"),
		"mac":      strings.ReplaceAll("-- note\n"+fixture(t, "sqlite3.dump.sql"), "\n", "\r"),
		"vacuumed": fixture(t, "vacuumed.dump.sql"),
		"python":   fixture(t, "python.dump.sql"),
		"crlf":     strings.ReplaceAll(fixture(t, "python.dump.sql"), "\n", "\r\n"),
		"file":     source.bytes(),
		"ours":     source.dump(),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFile(t, otherTable)
			f.mustLoad(text, Options{})
			isShop(f)
		})
	}
}

func TestSqlite3LoadsOurDump(t *testing.T) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("sqlite3 is not installed")
	}
	source := newFile(t, fixture(t, "shop.sql")+"CREATE VIRTUAL TABLE bare USING fts5(a, content=''); INSERT INTO bare(rowid, a) VALUES(2, 'tug')")
	f := newFile(t, otherTable)
	cmd := exec.Command("sqlite3", "-bail", f.path)
	cmd.Stdin = strings.NewReader(source.dump())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	isShop(f)
	same(t, "contentless", f.query("SELECT rowid FROM bare('tug')"), "(2)")
}

func TestNewerDumpsAndOtherTools(t *testing.T) {
	f := newFile(t, "")
	summary := f.mustLoad(`/* WARNING: Script requires that SQLITE_DBCONFIG_DEFENSIVE be disabled */
PRAGMA foreign_keys = off; PRAGMA defer_foreign_keys=TRUE; PRAGMA main.journal_mode=WAL; BEGIN IMMEDIATE TRANSACTION;
CREATE TABLE IF NOT EXISTS "t" ("a" TEXT, "b" INTEGER, PRIMARY KEY("b" AUTOINCREMENT));
INSERT INTO "t" ("a","b") VALUES (unistr('x\u000ay'),1), ('z', 1+1);
INSERT INTO [t] VALUES('w', 0x10), ('v', -3) ON CONFLICT DO NOTHING;
PRAGMA writable_schema=ON; CREATE TABLE IF NOT EXISTS sqlite_sequence(name,seq); DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('t',20); PRAGMA user_version = 4; VACUUM;
COMMIT`, Options{})
	same(t, "rows", f.query("SELECT * FROM t"), "('v',-3)('x\ny',1)('z',2)('w',16)")
	same(t, "counter", f.query("SELECT * FROM sqlite_sequence, pragma_user_version"), "('t',20,4)")
	same(t, "summary", fmt.Sprint(summary.Format, summary.Rows), "sql4")
}

func TestValuesAndRowidsAreExact(t *testing.T) {
	sql := `CREATE TABLE v(x); CREATE TABLE k(a TEXT PRIMARY KEY, rowid); CREATE TABLE d(id INTEGER PRIMARY KEY DESC);
		CREATE TABLE _canvass_state(k); PRAGMA user_version=12;
		INSERT INTO k(_rowid_, a, rowid) VALUES(40, 'a', 'r'); INSERT INTO d(rowid, id) VALUES(8, 2);
		INSERT INTO v(rowid, x) VALUES(-5, -9223372036854775808), (9, ''), (10, x''), (11, -0.0), (12, -9e999), (13, 1e300), (14, 2.0),
			(15, CAST(x'61ff' AS TEXT)), (16, 'a' || char(0, 13, 10)), (17, '1');
		CREATE VIEW w AS SELECT 1 -- a comment that SQLite keeps
		;`
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		sql += "INSERT INTO v VALUES(" + formatReal(math.Float64frombits(rng.Uint64()>>2)) + ");"
	}
	source := newFile(t, sql)
	for _, text := range []string{source.bytes(), source.dump()} {
		f := newFile(t, "")
		f.mustLoad(text, Options{})
		for _, q := range []string{"SELECT rowid, x FROM v", "SELECT _rowid_, * FROM k", "SELECT rowid, * FROM d", "SELECT * FROM w", "PRAGMA user_version"} {
			same(t, q, f.query(q), source.query(q))
		}
		same(t, "own tables", f.query("SELECT name FROM sqlite_schema WHERE name LIKE '%canvass%'"), "")
	}
	if dump := source.dump("K"); !strings.Contains(dump, `INTO "k"`) || strings.Contains(dump, `"v"`) {
		t.Errorf("dump of one table:\n%s", dump)
	}
	if err := Dump(t.Context(), source.path, io.Discard, "absent"); !errors.Is(err, ErrInput) {
		t.Errorf("dump of a missing table: %v", err)
	}
}

func TestSampleDatabases(t *testing.T) {
	for name, rows := range map[string]int64{"Chinook_Sqlite.sql": 15607, "sqlite-sakila-schema.sql": 0} {
		script, err := os.ReadFile("../../../shared/data/sql/" + name)
		if err != nil {
			t.Skip("the sample databases are not here")
		}
		want := newFile(t, "BEGIN;"+string(script)+";COMMIT")
		dump := want.dump()
		for form, text := range []string{string(script), want.bytes(), dump} {
			f := newFile(t, "")
			if got := f.mustLoad(text, Options{}).Rows; got != rows {
				t.Errorf("%s, form %d: %d rows", name, form, got)
			}
			same(t, name, strings.ReplaceAll(f.dump(), "\r", ""), strings.ReplaceAll(dump, "\r", ""))
		}
	}
}

func TestBadDumpsAndFilesAreRefused(t *testing.T) {
	f := newFile(t, "")
	shop := newFile(t, fixture(t, "shop.sql")).bytes()
	bare := newFile(t, "CREATE VIRTUAL TABLE bare USING fts5(a, content=''); INSERT INTO bare VALUES('x')")
	const declare = "INSERT INTO sqlite_master VALUES('table','f','f',0,'CREATE VIRTUAL TABLE f USING "
	for _, c := range [][2]string{
		{"", "empty"},
		{"-- nothing\n", "no SQL"},
		{"BEGIN;\nCREATE TABLE t(a);\nROLLBACK; -- due to errors", "line 3: the script rolls back"},
		{"\nBEGIN;\nCREATE TABLE t(a);\n", "line 2 has no COMMIT"},
		{"BEGIN; CREATE TABLE t(a); BEGIN; COMMIT;", "no COMMIT"},
		{"BEGIN\nDELETE FROM t;\nCOMMIT;", "lacks its semicolon"},
		{"SELECT 1;\nDELETE FROM t", "line 2: the last statement"},
		{"INSERT INTO t VALUES('a;);", "unfinished"},
		{"SELECT 1; /* cut", "unfinished"},
		{"SELECT 1;\n\nSELECT '\xe9';", "line 3 is not UTF-8"},
		{"SELECT 1;\x00 SELECT 2;", "NUL"},
		{"SELECT 1;\n.mode csv\nSELECT 2;", "sqlite3 shell"},
		{"a,b\n1,2\n", "--table"},
		{"PK\x03\x04", "save the sheet as CSV"},
		{declare + "fts4(a)');", `module "fts4"`},
		{declare + "fts5(a)');", "without its shadow tables"},
		{"CREATE TABLE 'f_config'(k PRIMARY KEY, v);", "without its virtual table"},
		{"CREATE TABLE 'f_config'(k PRIMARY KEY, v); INSERT INTO f_config SELECT 1, 2;", "by a query"},
		{"CREATE TABLE 'f_config'(k PRIMARY KEY, v); INSERT INTO f_config VALUES(1, zeroblob(9));", "not authorized"},
		{"INSERT INTO sqlite_schema VALUES('view','v','v',0,'CREATE VIEW v AS SELECT 1');", "only to declare"},
		{shop[:len(shop)/2], "cannot be read"},
		{shop[:16] + strings.Repeat("x", 5000), "cannot be read"},
		{bare.bytes(), "contentless"},
		{bare.dump(), "contentless"},
	} {
		f.refuses(c[0], Options{}, c[1])
	}
	f.refuses("\x8a\x01 scrambled", Options{Name: "shop.db"}, "encrypted")
	f.refuses(shop, Options{Table: "t"}, "--table is for CSV")
	f.refuses("x", Options{Format: "xml"}, "--format")
}

// A dump must never load in part, wherever it was cut.
func TestEveryCutOfADumpIsRefused(t *testing.T) {
	dump := newFile(t, fixture(t, "shop.sql")).dump()
	for n := strings.Index(dump, "BEGIN"); n < strings.LastIndex(dump, "COMMIT")+5; n++ {
		summary, err := Read(t.Context(), strings.NewReader(dump[:n]), Options{Format: "sql"}, ignore)
		if err == nil && summary.Statements > 0 {
			t.Fatalf("took a dump that ends %q", dump[max(0, n-40):n])
		}
	}
}

func ignore(*pb.Statement, uint64) error { return nil }

// endless repeats one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestReadStops(t *testing.T) {
	_, err := Read(t.Context(), io.MultiReader(strings.NewReader("SELECT '"), endless('x')), Options{}, ignore)
	if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("endless statement: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = Read(ctx, io.MultiReader(strings.NewReader("SELECT 1;"), endless(' ')), Options{}, func(*pb.Statement, uint64) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	broken := io.MultiReader(strings.NewReader("SELECT 1;"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err = Read(t.Context(), broken, Options{}, ignore); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("broken upload: %v", err)
	}
}

func TestSplit(t *testing.T) {
	const trigger = "CREATE TEMP TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; SELECT 1; end ;"
	for _, c := range []struct {
		sql, rest string
		stmts     []string
	}{
		{"a;; b ; -- done", "", []string{"a;", "b ;"}},
		{"a ';''' \";\" [;] `;` /*;*/ --;\n; b", "b", []string{"a ';''' \";\" [;] `;` /*;*/ --;\n;"}},
		{"a; /* open;", " /* open;", []string{"a;"}},
		{"a 'open;\n", "a 'open;\n", nil},
		{trigger + "x;", "", []string{trigger, "x;"}},
		{trigger[:len(trigger)-5], trigger[:len(trigger)-5], nil},
	} {
		if stmts, rest := Split(c.sql); !slices.Equal(stmts, c.stmts) || rest != c.rest {
			t.Errorf("%q: got %q and %q", c.sql, stmts, rest)
		}
	}
}

func TestScript(t *testing.T) {
	clean, migrate, err := Script(bom + "PRAGMA foreign_keys=OFF;\nBEGIN\nTRANSACTION;\nSAVEPOINT s;SELECT 'COMMIT;';RELEASE s;\nPRAGMA user_version=2;\nEND;\nSELECT 2")
	if err != nil || !migrate || clean != "\n\n\nSELECT 'COMMIT;';\nPRAGMA user_version=2;\n\nSELECT 2" {
		t.Errorf("got %q, %v, %v", clean, migrate, err)
	}
	if clean, migrate, _ := Script("PRAGMA foreign_keys=ON;PRAGMA foreign_keys;"); migrate || clean != "PRAGMA foreign_keys;" {
		t.Errorf("got %q, %v", clean, migrate)
	}
	for _, sql := range []string{"BEGIN; SELECT 1; ROLLBACK;", "SAVEPOINT s; ROLLBACK TO s; RELEASE s", "BEGIN; SELECT 1;", "SAVEPOINT s;"} {
		if _, _, err := Script(sql); !errors.Is(err, ErrInput) {
			t.Errorf("%q: %v", sql, err)
		}
	}
}

// Where the reader's buffer happens to end must not change the statements.
func FuzzSplit(f *testing.F) {
	f.Add("a 'b'';' /* ; */ -- ;\n; CREATE TRIGGER g BEGIN x; END; INSERT INTO t VALUES(-1.5e3,x'00');", uint8(5))
	f.Add("PRAGMA foreign_keys(0); BEGIN; INSERT INTO sqlite_master VALUES('CREATE VIRTUAL TABLE f USING fts5(content=)'); END;", uint8(40))
	f.Fuzz(func(t *testing.T, sql string, cut uint8) {
		want, rest := Split(sql)
		_, _, _ = Script(sql)
		_, _ = Read(t.Context(), strings.NewReader(sql), Options{Format: "sql"}, ignore)
		var got []string
		padded := strings.Repeat(" ", 64<<10-int(cut)) + sql
		err := scanStatements(strings.NewReader(padded), func(stmt string, _ uint64) error {
			got = append(got, stmt)
			return nil
		})
		if rest == "" && checkText(sql, 1) == nil && (err != nil || !slices.Equal(got, want)) {
			t.Errorf("streamed %q, %v; whole %q", got, err, want)
		}
	})
}
