package canvass

import (
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/canvassdb/canvass/internal/lane"
	"github.com/canvassdb/canvass/internal/pb"
)

// timeLayout is one that SQLite's date functions read.
const timeLayout = "2006-01-02 15:04:05.999999999"

func encodeValue(arg any) (*pb.Value, error) {
	switch v := arg.(type) {
	case nil:
		return pb.Null(), nil
	case int64:
		return pb.Integer(v), nil
	case int:
		return pb.Integer(int64(v)), nil
	case float64:
		return pb.Real(v), nil
	case bool:
		return pb.Integer(int64(btoi(v))), nil
	case string:
		return pb.Text(v), nil
	case []byte:
		if v == nil {
			return pb.Null(), nil
		}
		return pb.Blob(v), nil
	case time.Time:
		return pb.Text(v.UTC().Format(timeLayout)), nil
	case sql.NamedArg:
		value, err := encodeValue(v.Value)
		if err == nil {
			value.Name = v.Name
		}
		return value, err
	}
	plain, err := sqldriver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return nil, err
	}
	switch plain.(type) {
	case nil, int64, float64, bool, string, []byte, time.Time:
		return encodeValue(plain)
	}
	return nil, fmt.Errorf("unsupported type %T", arg)
}

func encodeStatements(stmts []Statement) ([]*pb.Statement, error) {
	if len(stmts) > MaxStatements {
		return nil, errorOf(ErrLimit, "a request has at most %d statements, and this one has %d", MaxStatements, len(stmts))
	}
	out, size := make([]*pb.Statement, len(stmts)), 0
	for i, s := range stmts {
		out[i] = &pb.Statement{Sql: s.SQL, Args: make([]*pb.Value, len(s.Args))}
		for j, arg := range s.Args {
			var err error
			if out[i].Args[j], err = encodeValue(arg); err != nil {
				return nil, errorOf(ErrInvalid, "statement %d, argument %d: %w", i+1, j+1, err)
			}
		}
		if size += out[i].SizeVT(); size > MaxTxnBytes {
			return nil, errorOf(ErrLimit, "a transaction is at most %d MiB; split this one, or use import", MaxTxnBytes>>20)
		}
	}
	return out, nil
}

func decodeStatements(stmts []*pb.Statement) []Statement {
	out := make([]Statement, len(stmts))
	for i, s := range stmts {
		out[i].SQL = s.Sql
		for _, v := range s.Args {
			arg := v.Go()
			if v.Name != "" {
				arg = sql.Named(v.Name, arg)
			}
			out[i].Args = append(out[i].Args, arg)
		}
	}
	return out
}

func decodeValues(values []*pb.Value) []any {
	if values == nil {
		return nil
	}
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = v.Go()
	}
	return out
}

func decodeResults(results []*pb.Result) []Result {
	out := make([]Result, len(results))
	for i, r := range results {
		out[i] = Result{Columns: r.Columns, Types: r.Types, RowsAffected: r.RowsAffected, LastInsertID: r.LastInsertId, Error: r.Error}
		for _, row := range r.Rows {
			out[i].Values = append(out[i].Values, decodeValues(row.Values))
		}
	}
	return out
}

func formatID(id lane.ID) string {
	var buf [32]byte
	text := append(strconv.AppendUint(buf[:0], uint64(id.Lane), 10), '-')
	return string(strconv.AppendUint(text, id.Seq, 10))
}

func parseID(text string) (lane.ID, error) {
	first, second, _ := strings.Cut(strings.TrimSpace(text), "-")
	number, badLane := strconv.ParseUint(first, 10, 16)
	seq, badSeq := strconv.ParseUint(second, 10, 63)
	if badLane != nil || badSeq != nil || number == 0 || seq == 0 {
		return lane.ID{}, errorOf(ErrNotFound, "there is no transaction %.40q: an ID looks like 3-17", text)
	}
	return lane.ID{Lane: uint32(number), Seq: seq}, nil
}
