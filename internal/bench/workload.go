package bench

import (
	"fmt"
	"math/rand/v2"

	"github.com/canvassdb/canvass"
)

const (
	// Table is the only table that a workload touches.
	Table = "bench_scratch"
	// DefaultKeys and DefaultSize describe the usual upserts.
	DefaultKeys = 10_000
	DefaultSize = 256
	// MaxKeys bounds Workload.Keys.
	MaxKeys = 10_000_000

	// stride is a prime above MaxKeys, so its multiples visit every key in turn.
	stride = 2_654_435_761
	// stock is where the counter starts.
	stock = "1000000000000"
)

// Workload is a kind of write, and the way to tell how many were applied.
type Workload struct {
	// Create makes the table, and fails if it exists.
	Create string
	// SQL is one write. Its arguments are a key and, if Size is not zero, a value.
	SQL string
	// Tally gives one row: the number of rows, and of writes applied to them.
	Tally string
	Keys  int64
	Size  int
}

// Upsert writes values of size bytes under keys from 0 to keys-1. Each row
// counts its versions, so a lost or doubled write shows even once overwritten.
func Upsert(keys int64, size int) Workload {
	return Workload{
		Create: "CREATE TABLE " + Table + "(k INTEGER PRIMARY KEY, v TEXT NOT NULL, n INTEGER NOT NULL)",
		SQL:    "INSERT INTO " + Table + " VALUES(?,?,1) ON CONFLICT(k) DO UPDATE SET v=excluded.v, n=n+1",
		Tally:  "SELECT count(*), coalesce(sum(n), 0) FROM " + Table,
		Keys:   keys,
		Size:   size,
	}
}

// Counter has every write decrement the same row, under a constraint.
func Counter() Workload {
	return Workload{
		Create: "CREATE TABLE " + Table + "(k INTEGER PRIMARY KEY, qty INTEGER NOT NULL CHECK(qty >= 0)); " +
			"INSERT INTO " + Table + " VALUES(0, " + stock + ")",
		SQL:   "UPDATE " + Table + " SET qty=qty-1 WHERE k=?",
		Tally: "SELECT count(*), coalesce(sum(" + stock + " - qty), 0) FROM " + Table,
		Keys:  1,
	}
}

// Key is the key of write n. Successive writes are scattered evenly over the
// keys, and none is used again until all have been.
func (w Workload) Key(n int64) int64 { return n % w.Keys * stride % w.Keys }

// Write is write n, with a fresh value.
func (w Workload) Write(n int64) canvass.Write {
	if w.Size == 0 {
		return canvass.SQL(w.SQL, w.Key(n))
	}
	value := make([]byte, w.Size)
	FillValue(value)
	return canvass.SQL(w.SQL, w.Key(n), string(value))
}

// FillValue fills b with random text, so that no store gains by values repeating.
func FillValue(b []byte) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	for len(b) > 0 {
		bits, run := rand.Uint64(), b[:min(len(b), 10)]
		for i := range run {
			run[i] = alphabet[bits&63]
			bits >>= 6
		}
		b = b[len(run):]
	}
}

// Tally is what one node holds.
type Tally struct{ Rows, Writes int64 }

// TallyOf reads the result of a Workload's Tally query.
func TallyOf(r *canvass.Result, err error) (Tally, error) {
	if err != nil {
		return Tally{}, err
	}
	if len(r.Values) == 1 && len(r.Values[0]) == 2 {
		rows, ok1 := r.Values[0][0].(int64)
		writes, ok2 := r.Values[0][1].(int64)
		if ok1 && ok2 {
			return Tally{rows, writes}, nil
		}
	}
	return Tally{}, fmt.Errorf("the tally of %s is not two integers", Table)
}

// Check fails unless t is what the writes numbered from 0 should have left.
func (w Workload) Check(t Tally, c Count) error {
	rows := min(c.Tried(), w.Keys)
	switch {
	case t.Writes < c.Acked || t.Writes > c.Tried():
		return fmt.Errorf("%d writes are applied, but %d were acknowledged of %d sent", t.Writes, c.Acked, c.Tried())
	case t.Rows > rows || t.Rows < rows-c.Failed:
		return fmt.Errorf("there are %d rows, but %d keys were written", t.Rows, rows)
	}
	return nil
}
