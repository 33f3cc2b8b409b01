package canvass_test

import (
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/canvassdb/canvass"
)

// cookbook is the SQL of docs/offline.md, by name.
type cookbook struct {
	blocks map[string]string
	used   sync.Map
}

// write gives a block its arguments, as pairs of a name and a value.
func (c *cookbook) write(name string, pairs ...any) canvass.Write {
	c.used.Store(name, true)
	var args []any
	for i := 0; i < len(pairs); i += 2 {
		args = append(args, sql.Named(pairs[i].(string), pairs[i+1]))
	}
	return canvass.SQL(c.blocks[name], args...)
}

func (c *cookbook) text(name string) string { return c.write(name).Statements[0].SQL }

func returned(txn *canvass.Txn) any { return txn.Results[0].Values[0][0] }

func (d *device) wantCommitted(txns ...*canvass.Txn) {
	d.t.Helper()
	for _, txn := range txns {
		if got := d.outcome(txn); got.State != canvass.Committed {
			d.t.Fatalf("%+v", got)
		}
	}
}

func (d *device) wantRejected(txn *canvass.Txn, reason string) {
	d.t.Helper()
	if got := d.outcome(txn); got.State != canvass.Rejected || !strings.Contains(got.Error, reason) {
		d.t.Fatalf("got %+v, want a rejection with %q", got, reason)
	}
}

// reunite links all the devices and waits until they agree.
func reunite(t *testing.T, devices []*device) {
	t.Helper()
	link(t, devices, devices...)
	agree(t, devices...)
}

func withPriority(w canvass.Write, priority int) canvass.Write {
	w.Priority = priority
	return w
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("docs/offline.md")
	check(t, err)
	book := &cookbook{blocks: map[string]string{}}
	for _, m := range regexp.MustCompile("(?s)```sql\r?\n-- name: ([^\r\n]*)(.*?)```").FindAllStringSubmatch(string(page), -1) {
		book.blocks[m[1]] = m[2]
	}
	if len(book.blocks) != strings.Count(string(page), "```sql") {
		t.Fatal("each block of SQL needs a name of its own")
	}
	devices := team(t, 3)
	for _, name := range []string{"shop", "facts", "allot", "receipts", "tugs"} {
		devices[0].exec(book.text(name))
	}
	agree(t, devices...)
	for _, recipe := range []func(*testing.T, *cookbook, []*device){cookSales, cookAllotments, cookReceipts, cookEmergency, cookSchemaChange} {
		link(t, devices)
		recipe(t, book, devices)
	}
	for name := range book.blocks {
		if _, used := book.used.Load(name); !used {
			t.Errorf("the block %q was not run", name)
		}
	}
}

// cookSales has three tills each sell one of two bottles.
func cookSales(t *testing.T, book *cookbook, devices []*device) {
	var sales, facts []*canvass.Txn
	for i, d := range devices {
		// Priorities only make the loser known in advance.
		sold := d.queue(withPriority(book.write("sell", "item", "cider"), 3-i))
		d.queue(book.write("pay", "sale", returned(sold), "cents", 450))
		sales, facts = append(sales, sold), append(facts, d.queue(book.write("take cash", "sale", returned(sold), "cents", 450)))
	}
	link(t, devices, devices[:2]...)
	agree(t, devices[:2]...)
	reunite(t, devices)
	a, c := devices[0], devices[2]
	if got := a.outcome(sales[0]); returned(got) != returned(sales[0]) || *got.Changed {
		t.Fatalf("the key changed: %+v", got)
	}
	c.wantRejected(sales[2], "sold out")
	c.wantCommitted(facts...)
	a.wantRows(canvass.Local, "SELECT count(*) FROM sale JOIN payment ON sale = id", "[[2]]")
	a.wantRows(canvass.Local, "SELECT * FROM refund_due", fmt.Sprintf("[[%s 450]]", returned(sales[2])))
}

func cookAllotments(t *testing.T, book *cookbook, devices []*device) {
	a, b := devices[0], devices[1]
	handOver := func(till string) canvass.Write { return book.write("hand over", "till", till, "item", "cider") }
	promised := []*canvass.Txn{
		a.queue(handOver("a")), b.queue(handOver("b")), a.queue(book.write("give", "till", "a", "other", "c", "item", "cider", "qty", 1)),
	}
	for i, reason := range []string{"CHECK", "CHECK", "no allotment"} {
		_, err := devices[i].Queue(testContext(t), handOver(devices[i].cfg.Name))
		wantErr(t, err, canvass.ErrRejected, reason)
	}
	reunite(t, devices)
	a.wantCommitted(promised...)
	a.wantRows(canvass.Local, "SELECT till, qty FROM allotment ORDER BY till", "[[a 0] [b 0] [c 1]]")
}

func cookReceipts(t *testing.T, book *cookbook, devices []*device) {
	printed := map[*device][]*canvass.Txn{}
	for range 3 {
		for _, d := range devices {
			printed[d] = append(printed[d], d.queue(book.write("receipt", "till", d.cfg.Name)))
		}
	}
	reunite(t, devices)
	devices[0].wantRows(canvass.Local, "SELECT count(*), min(no), max(no) FROM receipt", "[[9 1 9]]")
	for d, receipts := range printed {
		for _, hoped := range receipts {
			final := d.outcome(hoped)
			d.wantRows(canvass.Local, fmt.Sprint("SELECT till, till_no FROM receipt WHERE no = ", returned(final)),
				fmt.Sprintf("[[%s %d]]", d.cfg.Name, hoped.Results[0].Values[0][1]))
			if *final.Changed != (returned(final) != returned(hoped)) {
				t.Fatalf("%+v became %+v", hoped, final)
			}
		}
	}
}

func cookEmergency(t *testing.T, book *cookbook, devices []*device) {
	a, b, c := devices[0], devices[1], devices[2]
	routine := a.queue(book.write("claim", "tug", "tug-1", "flight", "CV1"))
	urgent := c.queue(withPriority(book.write("emergency", "tug", "tug-1", "flight", "CV9"), 9))
	link(t, devices, a, b)
	a.wantCommitted(routine)
	reunite(t, devices)
	c.wantCommitted(urgent)
	a.wantRows(canvass.Local, "SELECT flight FROM tug", "[[CV9]]")
	_, err := b.Submit(testContext(t), book.write("emergency", "tug", "tug-1", "flight", "CV8"))
	wantErr(t, err, canvass.ErrRejected, "another emergency")
}

func cookSchemaChange(t *testing.T, book *cookbook, devices []*device) {
	a, c := devices[0], devices[2]
	c.queue(canvass.SQL("UPDATE stock SET qty = 1"))
	away := c.queue(book.write("sell", "item", "cider"))
	link(t, devices, devices[:2]...)
	a.exec(book.text("add column"))
	rebuild := book.write("rebuild")
	rebuild.Migrate = true
	_, err := a.Execute(testContext(t), rebuild)
	check(t, err)
	reunite(t, devices)
	c.wantCommitted(away)
	c.wantRows(canvass.Local, "SELECT channel, count(*), count(cents) FROM sale LEFT JOIN payment ON sale = id", "[[till 3 2]]")
}
