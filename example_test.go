package canvass_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/canvassdb/canvass"
)

// openShop founds a cluster in a temporary folder, with two bottles in stock.
func openShop() (db *canvass.Cluster, done func()) {
	dir, err := os.MkdirTemp("", "shop")
	if err != nil {
		log.Fatal(err)
	}
	node, err := canvass.Open(context.Background(), canvass.Config{Dir: dir, Name: "office", Listen: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	db = node.Clusters()[0]
	_, err = db.Execute(context.Background(), canvass.SQL(`
		CREATE TABLE stock (item TEXT PRIMARY KEY, qty INTEGER CHECK (qty >= 0));
		INSERT INTO stock VALUES ('cider', 2)`))
	if err != nil {
		log.Fatal(err)
	}
	return db, func() { _, _ = node.Close(), os.RemoveAll(dir) }
}

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "office")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// Leave Listen out to be reachable from other devices.
	node, err := canvass.Open(context.Background(), canvass.Config{Dir: dir, Name: "office", Listen: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	db, err := node.Cluster("")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(node.Name(), "founded", db.Name())
	// Output: office founded main
}

func ExampleOpen_join() {
	ctx := context.Background()
	office, done := openShop()
	defer done()
	invitation, err := office.Invite(ctx, canvass.InviteOptions{Role: canvass.Writer, TTL: time.Hour})
	if err != nil {
		log.Fatal(err)
	}

	// On the other device:
	dir, err := os.MkdirTemp("", "till")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	node, err := canvass.Open(ctx, canvass.Config{Dir: dir, Name: "till", Listen: "127.0.0.1:0", Join: invitation.Token})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	result, err := node.Clusters()[0].Query(ctx, canvass.Local, "SELECT item, qty FROM stock")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Values)
	// Output: [[cider 2]]
}

func ExampleCluster_Submit() {
	db, done := openShop()
	defer done()

	for range 3 {
		txn, err := db.Submit(context.Background(), canvass.SQL("UPDATE stock SET qty = qty - 1 WHERE item = ?", "cider"))
		switch {
		case err == nil:
			fmt.Println("sold")
		case errors.Is(err, canvass.ErrPending):
			fmt.Println("cut off; ask later about", txn.ID)
		case errors.Is(err, canvass.ErrRejected):
			fmt.Println("not sold:", txn.Error)
		default:
			log.Fatal(err) // nothing was stored
		}
	}
	// Output:
	// sold
	// sold
	// not sold: CHECK constraint failed: qty >= 0
}

func ExampleCluster_Wait() {
	ctx := context.Background()
	db, done := openShop()
	defer done()

	txn, err := db.Queue(ctx, canvass.SQL("UPDATE stock SET qty = qty - 1 RETURNING qty"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(txn.State, txn.Results[0].Values)

	// The ID is all that is needed, even after a restart.
	if txn, err = db.Wait(ctx, txn.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(txn.State, txn.Results[0].Values, "changed:", *txn.Changed)
	// Output:
	// pending [[1]]
	// committed [[1]] changed: false
}

func ExampleCluster_Query() {
	ctx := context.Background()
	db, done := openShop()
	defer done()
	if _, err := db.Queue(ctx, canvass.SQL("UPDATE stock SET qty = qty - 1")); err != nil {
		log.Fatal(err)
	}

	// Tentative sees the queued write at once, and Linearizable waits for it to be decided.
	for _, level := range []canvass.Level{canvass.Tentative, canvass.Linearizable} {
		result, err := db.Query(ctx, level, "SELECT qty FROM stock WHERE item = ?", "cider")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(level, result.Values[0][0])
	}
	// Output:
	// tentative 1
	// linearizable 1
}

func ExampleCluster_Watch() {
	ctx := context.Background()
	db, done := openShop()
	defer done()

	for result, err := range db.Watch(ctx, canvass.Local, "SELECT qty FROM stock") {
		if err != nil {
			log.Fatal(err)
		}
		qty := result.Values[0][0].(int64)
		if fmt.Println(qty, "left"); qty == 0 {
			break
		}
		// This could be any member's sale.
		if _, err := db.Queue(ctx, canvass.SQL("UPDATE stock SET qty = qty - 1")); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 2 left
	// 1 left
	// 0 left
}

func ExampleCluster_WithLock() {
	db, done := openShop()
	defer done()

	request := canvass.LockRequest{Items: []string{"stocktake"}, Priority: 5}
	err := db.WithLock(context.Background(), request, func(ctx context.Context, lock *canvass.Lock) error {
		count := canvass.SQL("UPDATE stock SET qty = ? WHERE item = ?", 12, "cider")
		count.Lock = lock.Token // rejected if the lock has been lost by then
		_, err := db.Execute(ctx, count)
		return err
	})
	fmt.Println(err, len(db.Locks()))
	// Output: <nil> 0
}
