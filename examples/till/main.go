// Till is a shop's till that goes on selling while it is cut off, and says what
// became of each sale once it knows.
//
//	go run ./examples/till -dir till-1 -listen :4002
//	go run ./examples/till -dir till-2 -listen :4003 -join INVITATION
//
// It reads commands from standard input: add ITEM COUNT, sell ITEM, stock, invite.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"strings"
	"sync"

	"github.com/canvassdb/canvass"
)

const schema = `
CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, qty INTEGER NOT NULL CHECK (qty >= 0)) STRICT;
CREATE TABLE IF NOT EXISTS sale (receipt INTEGER PRIMARY KEY, item TEXT REFERENCES stock, at TEXT DEFAULT CURRENT_TIMESTAMP)`

const add = `INSERT INTO stock VALUES (?, ?) ON CONFLICT DO UPDATE SET qty = qty + excluded.qty`

// The receipt number is taken inside the write, so it is final only once that commits.
const sell = `
UPDATE stock SET qty = qty - 1 WHERE item = ? AND qty > 0;
SELECT assert(changes() = 1, 'sold out');
INSERT INTO sale (item) VALUES (?) RETURNING receipt`

func main() {
	var cfg canvass.Config
	flag.StringVar(&cfg.Dir, "dir", "till-data", "data folder")
	flag.StringVar(&cfg.Listen, "listen", ":4002", "UDP address for other tills")
	flag.StringVar(&cfg.Join, "join", "", "an invitation from another till")
	flag.Parse()
	node, err := canvass.Open(context.Background(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), node, os.Stdin, os.Stdout), node.Close()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, node *canvass.Node, in io.Reader, out io.Writer) error {
	db, err := node.Cluster("")
	if err != nil {
		return err
	}
	if db.Cursor() == 0 { // a new cluster
		if _, err := db.Execute(ctx, canvass.SQL(schema)); err != nil {
			return err
		}
	}
	t := &till{db: db, screen: log.New(out, "", 0)}
	ctx, stop := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	defer reporting.Wait()
	defer stop()
	// A real till would save its cursor, to hear also of what was decided as it shut down.
	cursor := db.Cursor()
	reporting.Go(func() { t.report(ctx, node.Name(), cursor) })

	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if err := t.obey(ctx, strings.Fields(lines.Text())); err != nil {
			t.screen.Print(err)
		}
	}
	return lines.Err()
}

type till struct {
	db     *canvass.Cluster
	screen *log.Logger
}

func (t *till) obey(ctx context.Context, words []string) error {
	switch {
	case len(words) == 3 && words[0] == "add":
		return t.queue(ctx, canvass.SQL(add, words[1], words[2]))
	case len(words) == 2 && words[0] == "sell":
		return t.queue(ctx, canvass.SQL(sell, words[1], words[1]))
	case len(words) == 1 && words[0] == "stock":
		result, err := t.db.Query(ctx, canvass.Tentative, "SELECT item, qty FROM stock ORDER BY item")
		if err == nil {
			t.screen.Printf("%v, counting %d pending", result.Values, t.db.Status().Pending)
		}
		return err
	case len(words) == 1 && words[0] == "invite":
		invitation, err := t.db.Invite(ctx, canvass.InviteOptions{})
		if err == nil {
			t.screen.Print(invitation.Token)
		}
		return err
	}
	return errors.New("say add ITEM COUNT, sell ITEM, stock or invite")
}

// queue never waits for other tills.
func (t *till) queue(ctx context.Context, w canvass.Write) error {
	txn, err := t.db.Queue(ctx, w)
	if err == nil {
		t.screen.Printf("%s pending", txn.ID)
	}
	return err
}

// report prints the outcome of each of this till's writes, however much later it comes.
func (t *till) report(ctx context.Context, name string, cursor uint64) {
	for txn, err := range t.db.Follow(ctx, cursor, canvass.TxnFilter{Origin: name}) {
		switch {
		case ctx.Err() != nil:
		case err != nil:
			t.screen.Print("no more outcomes: ", err)
		case len(txn.Statements) == 0: // an invitation, say
		case txn.State != canvass.Committed:
			t.screen.Printf("%s rejected: %s", txn.ID, txn.Error)
		case txn.Statements[0].SQL == sell:
			t.screen.Printf("%s committed: receipt %d", txn.ID, txn.Results[0].Values[0][0])
		default:
			t.screen.Printf("%s committed", txn.ID)
		}
	}
}
