package sqlstate

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"slices"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/guard"
)

// Kinds of event, in the digest and in the change feed.
const (
	eventTxn = iota
	eventInsert
	eventUpdate
	eventDelete
	eventSchema
	eventRound
)

// observer hashes the effects of transactions, and drafts the change feed.
// Its memory is bounded whatever a transaction does.
type observer struct {
	limit   int // on the feed of one batch
	hasher  hash.Hash
	scratch []byte

	// The running transaction.
	id    ID
	now   point
	marks []point

	// The feed since the last cut. Layouts from index described on lack their columns.
	data      []byte
	layouts   []layout
	described int
	tables    map[string]int

	// The open batch.
	pieces  []piece
	size    int
	digests [][16]byte
	wrote   bool
}

// point is a state of the running transaction that can be returned to.
type point struct {
	effects [16]byte // a chain of hashes of its events
	size    int      // of data
	named   bool     // data has the event that names it
	lost    bool     // the feed since the last cut was too large to keep
}

func newObserver(limit int) *observer {
	return &observer{limit: limit, hasher: sha256.New(), tables: map[string]int{}}
}

// link returns the hash that follows prev in a chain.
func (o *observer) link(prev [16]byte, name string, a, b []byte, numbers ...uint64) [16]byte {
	s := appendField(append(o.scratch[:0], prev[:]...), name)
	for _, n := range numbers {
		s = binary.AppendUvarint(s, n)
	}
	s = binary.AppendUvarint(s, uint64(len(a)))
	o.hasher.Reset()
	o.hasher.Write(s)
	o.hasher.Write(a)
	o.hasher.Write(b)
	o.scratch = o.hasher.Sum(reuse(s))
	return [16]byte(o.scratch)
}

func (o *observer) begin(id ID) {
	o.id, o.marks = id, o.marks[:0]
	o.now = point{size: len(o.data), lost: o.now.lost}
}

// Row implements guard.Observer.
func (o *observer) Row(op sqlite3.AuthorizerActionCode, table string, shadow bool, rowid int64, old, new []byte) {
	kind := uint64(eventUpdate)
	switch op {
	case sqlite3.AUTH_INSERT:
		kind = eventInsert
	case sqlite3.AUTH_DELETE:
		kind = eventDelete
	}
	o.now.effects = o.link(o.now.effects, table, old, new, kind, uint64(rowid))
	if shadow || !o.admit(len(old)+len(new)) {
		return
	}
	at, ok := o.tables[table]
	if !ok {
		at = len(o.layouts)
		o.tables[table], o.layouts = at, append(o.layouts, layout{table: table})
	}
	o.event(kind, uint64(at), uint64(rowid))
	o.data = appendField(appendField(o.data, old), new)
}

// Schema implements guard.Observer.
func (o *observer) Schema(sql string) {
	o.now.effects = o.link(o.now.effects, sql, nil, nil, eventSchema)
	clear(o.tables)
	if o.admit(len(sql)) {
		o.event(eventSchema)
		o.data = appendField(o.data, sql)
	}
}

// admit reports whether the feed has room for an event of about this size.
func (o *observer) admit(size int) bool {
	if o.now.lost = o.now.lost || len(o.data)+size > o.limit; o.now.lost {
		return false
	}
	if !o.now.named {
		o.event(eventTxn, uint64(o.id.Lane), o.id.Seq)
		o.now.named = true
	}
	return true
}

func (o *observer) event(numbers ...uint64) {
	for _, n := range numbers {
		o.data = binary.AppendUvarint(o.data, n)
	}
}

// Mark implements guard.Observer.
func (o *observer) Mark() int {
	o.now.size = len(o.data)
	if n := len(o.marks); n == 0 || o.marks[n-1] != o.now {
		o.marks = append(o.marks, o.now)
	}
	return len(o.marks) - 1
}

// Undo implements guard.Observer.
func (o *observer) Undo(mark int) {
	o.now, o.marks = o.marks[mark], o.marks[:mark+1]
	o.data = o.data[:o.now.size]
	// A change of schema may have been undone.
	clear(o.tables)
}

// end returns the digest after the running transaction, whose record is p.
func (o *observer) end(chain [16]byte, p *packed, w *guard.Writer) [16]byte {
	for ; o.described < len(o.layouts); o.described++ {
		// A table that is gone has no columns. A fault will show at the commit.
		l := &o.layouts[o.described]
		l.columns, _ = w.Columns(l.table)
	}
	if o.now.effects != ([16]byte{}) {
		o.wrote = true
	}
	both := [32]byte{}
	copy(both[copy(both[:], p.hash[:]):], o.now.effects[:])
	return o.link(chain, string(both[:]), p.outcome, nil, eventTxn, uint64(p.Lane), p.Seq)
}

// endRound returns the digest after r.
func (o *observer) endRound(chain [16]byte, r *Round) [16]byte {
	o.cut(r.Number)
	chain = o.link(chain, "", nil, nil, eventRound, r.Number, uint64(r.Time))
	o.digests = append(o.digests, chain)
	return chain
}

// cut closes a piece of the feed, at the end of a round or of a batch.
func (o *observer) cut(round uint64) {
	switch {
	case o.now.lost:
		o.pieces, o.size = append(o.pieces[:0], piece{round: round, lost: true}), 0
	case len(o.data) > 0:
		p := piece{round: round, data: bytes.Clone(o.data), layouts: slices.Clone(o.layouts)}
		o.pieces, o.size = append(o.pieces, p), o.size+p.size()
		// The feed would drop these on arrival.
		for at := 0; o.size > o.limit && at < len(o.pieces); at++ {
			o.size -= o.pieces[at].size()
			o.pieces[at] = piece{round: o.pieces[at].round, lost: true}
		}
	}
	o.startPiece()
}

func (o *observer) startPiece() {
	o.now, o.data, o.layouts, o.described = point{}, o.data[:0], o.layouts[:0], 0
	if cap(o.data) > 1<<20 {
		o.data = nil
	}
	clear(o.tables)
}

// reset forgets the batch, once it is published or rolled back.
func (o *observer) reset() {
	o.startPiece()
	clear(o.pieces)
	o.pieces, o.size, o.digests, o.wrote = o.pieces[:0], 0, o.digests[:0], false
}
