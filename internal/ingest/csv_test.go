package ingest

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/canvassdb/canvass/internal/pb"
)

const (
	cleanCSV  = "code,unit price,sold,note\n007,1234.5,2024-02-13,\"a,\n\"\"é\"\"\"\n12,-2,2024-03-01,\n"
	cleanRows = "('007',1234.5,'2024-02-13','a,\n\"é\"')('12',-2.0,'2024-03-01',NULL)"
)

func TestSpreadsheetFormsGiveTheSameRows(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanCSV)
	check(t, err)
	const note = "\"a,\n\"\"é\"\"\""
	forms := map[string]string{
		"clean":    cleanCSV,
		"windows":  bom + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"mac":      strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"utf-16":   utf16,
		"title":    "Sales,,,\nExported,today\n\n" + cleanCSV + ",,,\n\n",
		"german":   "Code;Unit Price;Sold;Note\n007;1.234,50 €;13.02.2024;" + note + "\n12;-2,00 €;01.03.2024;\n",
		"sep":      "sep=|\nCODE| UNIT_PRICE |sold|note\n007|1 234,5|13/2/24|" + note + "\n12|−2|1/3/24\n",
		"american": "code\tunit price\tsold\tnote\t\n007\t$1,234.50\t2/13/2024\t" + note + "\t\n12\t($2.00)\tMar 1, 2024\t\t\n",
		"typed":    "code, unit price, sold, note\n007, 1234.5, 13-Feb-2024, " + note + "\n12, -2, 2024/3/1,\n",
	}
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			f := newFile(t, "CREATE TABLE old(id INTEGER PRIMARY KEY, note, sold DATE, unit_price REAL, code TEXT)")
			f.mustLoad(text, Options{Name: "dir/new.csv"})
			same(t, "new table", f.query("SELECT * FROM new"), cleanRows)
			f.mustLoad(text, Options{Table: "old"})
			same(t, "existing table", f.query("SELECT code, unit_price, sold, note FROM old"), cleanRows)
		})
	}
}

func TestCells(t *testing.T) {
	f := newFile(t, "")
	for i, c := range []struct {
		text string
		o    Options
		want string
	}{
		{"a\n+4420\n15", Options{}, "('+4420')('15')"},
		{"a\n１２．５", Options{}, "(12.5)"},
		{"a\n1E5\n2", Options{}, "('1E5')('2')"},
		{"a\n1.5E+3\n0", Options{}, "(1500.0)(0.0)"},
		{"a\n12345678901234567890\n1", Options{}, "('12345678901234567890')('1')"},
		{"a\n9007199254740993\n-1", Options{}, "(9007199254740993)(-1)"},
		{"a;b;c\n555 123 456;192.168.100.200;1.2.10", Options{}, "('555 123 456','192.168.100.200','1.2.10')"},
		{"a\n4111111111111111111\n1.5", Options{}, "('4111111111111111111')('1.5')"},
		{"a\n9007199254740993.0\n1", Options{}, "('9007199254740993.0')('1')"},
		{"a\n1.0e-400\n1", Options{}, "('1.0e-400')('1')"},
		{"a\n0.10000000000000001\n0", Options{}, "(0.1)(0.0)"},
		{"a,b\nShell,5\nTotal,7", Options{}, "('Shell',5)('Total',7)"},
		{"a\n$5\n€5", Options{}, "('$5')('€5')"},
		{"a\nSmith, J\nLee\nKim", Options{}, "('Smith, J')('Lee')('Kim')"},
		{"a,b\n1.234,x", Options{}, "(1.234,'x')"},
		{"a;b\n1.234;0,5", Options{}, "(1234,0.5)"},
		{"a;b\n1.234;x", Options{Decimal: "comma"}, "(1234,'x')"},
		{"a\n01/02/2024 1:05 PM", Options{DateOrder: "mdy"}, "('2024-01-02 13:05:00')"},
		{"a\n01/02/2024", Options{DateOrder: "keep"}, "('01/02/2024')"},
		{"a,b\n01/02/2024,25/12/2024", Options{}, "('2024-02-01','2024-12-25')"},
		{"a\n2024-01-02T03:04:05Z", Options{}, "('2024-01-02T03:04:05Z')"},
		{"a\n1\nN/A", Options{Null: "N/A"}, "(1)(NULL)"},
		{"1,x\n2,y", Options{NoHeader: true}, "(1,'x')(2,'y')"},
		{"name,2023\nx,5", Options{HeaderLine: 1}, "('x',5)"},
		{",name\n0,x", Options{}, "(0,'x')"},
		{"a,b\n1,2\na,b\n3,4", Options{}, "(1,2)(3,4)"},
		{"a\ncaf\xe9", Options{Encoding: "windows-1252"}, "('café')"},
		{"\"x\"\"); DROP TABLE t; --\"\n');--", Options{}, "(''');--')"},
	} {
		c.o.Table = fmt.Sprint("t", i)
		if _, err := f.load(strings.NewReader(c.text), c.o); err != nil {
			t.Errorf("%q: %v", c.text, err)
			continue
		}
		same(t, c.text, f.query("SELECT * FROM "+c.o.Table), c.want)
	}
}

func TestNotesTellWhatWasInterpreted(t *testing.T) {
	summary := newFile(t, "").mustLoad("Sales\nqty,price,day\nn/a,$5,13/1/2024\n2,$6,14/1/2024\n", Options{Table: "t"})
	same(t, "notes", strings.Join(summary.Notes, "\n"), `The header is on line 2. What is above it, from "Sales", was left out.
Column "qty" was stored as typed, as text, because of "n/a" on line 3.
Column "price": the sign $ was taken off the amounts.
Column "day": dates were stored as YYYY-MM-DD.`)
}

func TestNoDigitIsLostInSilence(t *testing.T) {
	f := newFile(t, "CREATE TABLE old(a REAL)")
	f.refuses("a\n4111111111111111111", Options{Table: "old"}, "would lose digits")
	same(t, "rounded", fmt.Sprint(f.mustLoad("a\n0.12345678901234567890123", Options{Table: "old"}).Notes),
		`[Column "a": numbers such as "0.12345678901234567890123" on line 2 were rounded to about 16 digits.]`)
	same(t, "wide", fmt.Sprint(f.mustLoad("a\n1.5\n4111111111111111111", Options{Table: "new"}).Notes),
		`[Column "a" was stored as typed, as text, because "4111111111111111111" on line 3 would lose digits beside its fractions.]`)
}

func TestEmptyCellsFollowTheTable(t *testing.T) {
	f := newFile(t, "CREATE TABLE t(id INTEGER PRIMARY KEY, name TEXT NOT NULL, qty INT NOT NULL DEFAULT 1, paid BOOL, twice AS (qty * 2))")
	f.mustLoad("id,name,qty,paid,twice\n,,,TRUE,9\n5,x,3,,\n", Options{Table: "t"})
	same(t, "rows", f.query("SELECT * FROM t"), "(1,'',1,1,2)(5,'x',3,NULL,6)")
}

func TestAmbiguousAndBrokenCSVIsRefused(t *testing.T) {
	f := newFile(t, "CREATE TABLE old(qty INTEGER, day DATE)")
	for _, c := range [][3]string{
		{"new", "a\n01/02/2024\n03/04/2024", `line 2: the date "01/02/2024"`},
		{"new", "a;b\n5;x\n1.234;y", `line 3: "1.234"`},
		{"new", "a,b\n\"1,234\",x", "--decimal"},
		{"new", "a,b;c\nd,e;f", "--separator"},
		{"new", "1,2\n3,4", "--no-header"},
		{"new", "a,A\n1,2", "twice"},
		{"new", "a,b\n1,2\n3,4\n5,6,7", "line 4 has 3 cells"},
		{"new", "a,b\n1,2\n3,4\nPrinted today", "line 4 has only"},
		{"new", "a,b,c\nx,y,2\nTotal,,2", "row of totals"},
		{"new", "Sales report\n\nitem,qty\nx,1\ny,2\nTotal,3\n", "line 6 looks like a row of totals"},
		{"new", "item;price\nx;0,1\ny;0,2\nSUM;0,3", "row of totals"},
		{"new", "a,b\n1,2\n3,\"cut\n4,5", "line 3 has a quote"},
		{"new", "a,b\n1,2\n3,5\" nail", "line 3 has a stray quote"},
		{"new", "a\ncaf\xe9", "--encoding"},
		{"new", "\n,,\n", "no rows"},
		{"old", "qty,colour\n1,red", `no column "colour"`},
		{"old", "1,2024-01-01", "--no-header"},
		{"old", "qty\n1\nfew", `line 3: "few"`},
		{"old", "qty\n007", "would not stay as typed"},
		{"old", "day\n13/01/2024\n01/13/2024", `line 3: "01/13/2024"`},
		{"old", "day\n2023-02-29", "not a date"},
		{"old", "day\n1700000000\n45335", `"45335" in column "day" is not a date`},
		{"old", "qty,\n1,x", "does not name"},
	} {
		f.refuses(c[1], Options{Table: c[0]}, c[2])
	}
	f.refuses("a\nb\n"+strings.Repeat("x", MaxRow+1<<20), Options{Table: "new"}, "line 3 is over the limit")
}

func TestLongFilesShareStatementsAndShortOnesNameTheLine(t *testing.T) {
	f := newFile(t, "CREATE TABLE t(n INTEGER UNIQUE)")
	if _, err := f.load(strings.NewReader("n\n1\n\n2\n1\n3"), Options{Table: "t"}); err == nil || !strings.Contains(err.Error(), "line 5") {
		t.Errorf("duplicate on line 5: %v", err)
	}
	var b strings.Builder
	for i := range exactRows + 1050 {
		fmt.Fprintln(&b, i+1)
	}
	summary := f.mustLoad(b.String(), Options{Table: "t", NoHeader: true})
	same(t, "rows", f.query("SELECT count(*), max(n) FROM t"), "(11050,11050)")
	if summary.Rows != 11050 || summary.Statements != exactRows+11 {
		t.Errorf("%+v", summary)
	}
}

func TestWriteCSVIsSafeAndReadsBack(t *testing.T) {
	source := newFile(t, `CREATE TABLE t("=a" TEXT, n REAL, b BLOB); INSERT INTO t VALUES
		('=1+1', -2.5, x'00'), (' @x', 3, NULL), ('-7', NULL, NULL), ('-1+2', 1e20, NULL), ('a;=b', 0, NULL), ('''+x', 0, NULL), ('''tis', 0, NULL)`)
	result := source.result("SELECT * FROM t")
	result.Columns = []string{"=a", "n", "b"}
	var b strings.Builder
	check(t, WriteCSV(&b, result))
	same(t, "CSV", b.String(), "'=a,n,b\n'=1+1,-2.5,X'00'\n' @x,3.0,\n-7,,\n'-1+2,1e+20,\n\"a;=b\",0.0,\n''+x,0.0,\n'tis,0.0,\n")
	f := newFile(t, `CREATE TABLE t("=a" TEXT, n REAL, b BLOB)`)
	f.mustLoad(b.String(), Options{Table: "t"})
	same(t, "read back", f.query("SELECT * FROM t"), source.query("SELECT * FROM t"))
}

func FuzzCSV(f *testing.F) {
	f.Add(cleanCSV)
	f.Add("sep=;\nTitle\na;b;c\n(1.234,5 €);13 Feb 24 1:05 pm;1e-3\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Read(t.Context(), strings.NewReader(text), Options{Table: "t", TempDir: dir}, func(s *pb.Statement, _ uint64) error {
			l, parameters := lexer{text: s.Sql}, 0
			for tok := l.next(); tok != ""; tok = l.next() {
				switch tok {
				case ";":
					t.Errorf("a cell became SQL: %s", s.Sql)
				case "?":
					parameters++
				}
			}
			if parameters != len(s.Args) {
				t.Errorf("%d arguments for %s", len(s.Args), s.Sql)
			}
			return nil
		})
	})
}

func BenchmarkRead(b *testing.B) {
	for format, text := range map[string]string{
		"csv": "id,name,price,sold\n" + strings.Repeat("123456,Blue widget,12.50,2024-02-13\n", 200_000),
		"sql": strings.Repeat("INSERT INTO t VALUES(123456,'Blue widget',12.5,'2024-02-13');\n", 200_000),
	} {
		b.Run(format, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				_, err := Read(b.Context(), strings.NewReader(text), Options{Name: "t." + format, TempDir: b.TempDir()}, ignore)
				check(b, err)
			}
		})
	}
}
