package canvass_test

import (
	"testing"

	"github.com/canvassdb/canvass"
)

func TestListingHasEachTransactionOnceWhileTheyAreDecided(t *testing.T) {
	d := team(t, 3)[0]
	d.exec("CREATE TABLE t (v)")
	for i := range 200 {
		txn := d.queue(canvass.SQL("INSERT INTO t VALUES (1)"))
		for state := canvass.Pending; state == canvass.Pending; {
			page, err := d.Txns(testContext(t), canvass.TxnFilter{Newest: i%2 == 0, Limit: canvass.MaxPage})
			check(t, err)
			count := 0
			for _, listed := range page.Txns {
				if listed.ID == txn.ID {
					count, state = count+1, listed.State
				}
			}
			if count != 1 {
				t.Fatalf("%s is listed %d times", txn.ID, count)
			}
		}
	}
}
