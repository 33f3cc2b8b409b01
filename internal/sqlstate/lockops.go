package sqlstate

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
	"github.com/canvassdb/canvass/internal/sqlstate/locks"
)

func (m *machine) lockTable() (*locks.Table, error) {
	if m.locks != nil {
		return m.locks, nil
	}
	var stored []locks.Request
	err := m.w.Own(`SELECT arrival, data FROM _canvass_locks`, func(s *sqlite3.Stmt) error {
		r, err := decodeRequest(s.ColumnRawBlob(1))
		r.Arrival = uint64(s.ColumnInt64(0))
		stored = append(stored, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	m.locks = locks.New(m.LastToken, stored)
	return m.locks, nil
}

func (m *machine) runLockOp(t *txn) (*pb.Outcome, error) {
	table, err := m.lockTable()
	if err != nil {
		return nil, err
	}
	change, reason := changeLocks(table, t, m.Index+1)
	if reason != nil {
		return rejected("%v", reason), nil
	}
	m.locksChanged, m.LastToken = true, table.LastToken()
	for _, r := range change.Put {
		if err := m.w.Own(`REPLACE INTO _canvass_locks VALUES(?, ?)`, nil, int64(r.Arrival), encodeRequest(r)); err != nil {
			return nil, err
		}
	}
	return committed(), m.w.Own(`DELETE FROM _canvass_locks WHERE arrival = ?`, nil, int64(change.Gone))
}

func changeLocks(table *locks.Table, t *txn, index uint64) (locks.Change, error) {
	switch op := t.body.LockOp; op.Kind {
	case pb.LockOp_ACQUIRE:
		return table.Acquire(locks.Request{
			Arrival: index, Lane: t.Lane, Seq: t.Seq,
			Owner: op.Owner, Items: op.Items, Priority: t.Priority, TTLMs: op.TtlMs,
		})
	case pb.LockOp_RELEASE:
		return table.Release(op.Token)
	case pb.LockOp_RENEW:
		return table.Renew(op.Token, op.TtlMs)
	case pb.LockOp_EXPIRE:
		return table.Expire(op.Token, op.Renewal)
	case pb.LockOp_CANCEL:
		return table.Cancel(op.Request.GetLane(), op.Request.GetSeq())
	default:
		return locks.Change{}, fmt.Errorf("lock operation %d is unknown", int32(op.Kind))
	}
}

func encodeRequest(r locks.Request) []byte {
	var b []byte
	for _, n := range [...]uint64{uint64(r.Lane), r.Seq, uint64(r.Priority), uint64(r.TTLMs), r.Token, r.Renewal} {
		b = binary.AppendUvarint(b, n)
	}
	b = appendField(b, r.Owner)
	for _, item := range r.Items {
		b = appendField(b, item)
	}
	return b
}

func decodeRequest(data []byte) (locks.Request, error) {
	d := decoder{rest: data}
	r := locks.Request{
		Lane: uint32(d.uint()), Seq: d.uint(), Priority: uint8(d.uint()), TTLMs: int64(d.uint()),
		Token: d.uint(), Renewal: d.uint(), Owner: string(d.field()),
	}
	for d.more() {
		r.Items = append(r.Items, string(d.field()))
	}
	if d.bad {
		return r, errEncoding("a named lock")
	}
	return r, nil
}

func cloneNames(op *pb.LockOp) *pb.LockOp {
	if op != nil {
		op.Owner = strings.Clone(op.Owner)
		for i, item := range op.Items {
			op.Items[i] = strings.Clone(item)
		}
	}
	return op
}
