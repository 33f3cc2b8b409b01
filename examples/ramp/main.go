// Ramp is a dispatcher's handheld on an airport ramp. It assigns tugs to flights
// with or without a network, and keeps a board that never shows a hope as a fact.
//
//	go run ./examples/ramp -dir desk -listen :4002
//	go run ./examples/ramp -dir handheld -listen :4003 -join INVITATION
//
// It reads commands from standard input: assign TUG FLIGHT, emergency TUG FLIGHT,
// free TUG FLIGHT, invite.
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
	"time"

	"github.com/canvassdb/canvass"
)

const schema = `
CREATE TABLE tug (name TEXT PRIMARY KEY, flight TEXT UNIQUE, urgent INTEGER NOT NULL DEFAULT 0);
INSERT INTO tug (name) VALUES ('tug-1'), ('tug-2')`

const board = `SELECT group_concat(name || ' ' || coalesce(flight, 'free'), ', ' ORDER BY name) FROM tug`

func main() {
	var cfg canvass.Config
	flag.StringVar(&cfg.Dir, "dir", "ramp-data", "data folder")
	flag.StringVar(&cfg.Listen, "listen", ":4002", "UDP address for other devices")
	flag.StringVar(&cfg.Join, "join", "", "an invitation from another device")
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
	ctx, stop := context.WithCancel(ctx)
	d := &dispatcher{db: db, screen: log.New(out, "", 0)}
	defer d.running.Wait()
	defer stop()
	d.running.Go(func() { d.show(ctx, canvass.Local, "confirmed") })
	d.running.Go(func() { d.show(ctx, canvass.Tentative, "expected") })

	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if err := d.obey(ctx, strings.Fields(lines.Text())); err != nil {
			d.screen.Print(err)
		}
	}
	return lines.Err()
}

type dispatcher struct {
	db      *canvass.Cluster
	screen  *log.Logger
	running sync.WaitGroup
}

// show prints the board whenever it changes.
func (d *dispatcher) show(ctx context.Context, level canvass.Level, title string) {
	for result, err := range d.db.Watch(ctx, level, board) {
		if err == nil {
			d.screen.Printf("%s: %s", title, result.Values[0][0])
		} else if ctx.Err() == nil {
			d.screen.Print("the board has stopped: ", err)
		}
	}
}

// order returns the write for a command, or false.
func order(words []string) (w canvass.Write, ok bool) {
	if len(words) != 3 {
		return w, false
	}
	var update, otherwise string
	switch words[0] {
	case "assign":
		// An assignment that could not be confirmed in ten minutes is no use any more.
		w.Expires = 10 * time.Minute
		update, otherwise = "UPDATE tug SET flight = ?2 WHERE name = ?1 AND flight IS NULL", "no such tug is free"
	case "emergency":
		// The priority beats undecided work, and the SQL displaces what has committed.
		w.Priority = canvass.MaxPriority
		update, otherwise = "UPDATE tug SET flight = ?2, urgent = 1 WHERE name = ?1 AND NOT urgent", "no such tug can be taken"
	case "free":
		update, otherwise = "UPDATE tug SET flight = NULL, urgent = 0 WHERE name = ?1 AND flight = ?2", "that tug is not on that flight"
	default:
		return w, false
	}
	w.Statements = []canvass.Statement{canvass.Stmt(update, words[1], words[2]), canvass.Stmt("SELECT assert(changes() = 1, ?)", otherwise)}
	return w, true
}

func (d *dispatcher) obey(ctx context.Context, words []string) error {
	if len(words) == 1 && words[0] == "invite" {
		invitation, err := d.db.Invite(ctx, canvass.InviteOptions{})
		if err == nil {
			d.screen.Print(invitation.Token)
		}
		return err
	}
	w, ok := order(words)
	if !ok {
		return errors.New("say assign, emergency or free, with a tug and a flight; or invite")
	}
	txn, err := d.db.Queue(ctx, w)
	if err != nil {
		return err
	}
	d.running.Go(func() {
		if txn, err := d.db.Wait(ctx, txn.ID); errors.Is(err, canvass.ErrRejected) {
			d.screen.Printf("%s was rejected: %s", strings.Join(words, " "), txn.Error)
		}
	})
	return nil
}
