package sqldriver_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/sqldriver"
)

func Example() {
	dir, err := os.MkdirTemp("", "till")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	node, err := canvass.Open(context.Background(), canvass.Config{Dir: dir, Name: "till-1", Listen: "127.0.0.1:0"})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	cluster, err := node.Cluster("")
	if err != nil {
		log.Fatal(err)
	}
	db := sql.OpenDB(sqldriver.Connector(cluster))
	defer db.Close()

	if _, err := db.Exec(`
		CREATE TABLE stock(item TEXT PRIMARY KEY, qty INTEGER CHECK(qty >= 0));
		CREATE TABLE sales(item TEXT, qty INTEGER);
		INSERT INTO stock VALUES('tea', 5)`); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		err := sell(db, "tea", 3)
		fmt.Println("sold:", err == nil, "rejected:", errors.Is(err, canvass.ErrRejected))
	}
	var sales int
	if err := db.QueryRow("SELECT count(*) FROM sales").Scan(&sales); err != nil {
		log.Fatal(err)
	}
	fmt.Println("sales:", sales)
	// Output:
	// sold: true rejected: false
	// sold: false rejected: true
	// sales: 1
}

// sell records the sale and takes the stock, or does neither.
func sell(db *sql.DB, item string, qty int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec("INSERT INTO sales VALUES(?, ?)", item, qty); err != nil {
		return err
	}
	if _, err := tx.Exec("UPDATE stock SET qty = qty - :n WHERE item = :item", sql.Named("n", qty), sql.Named("item", item)); err != nil {
		return err
	}
	return tx.Commit()
}
