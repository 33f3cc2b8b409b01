package guard

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/ncruces/go-sqlite3"

	"github.com/canvassdb/canvass/internal/pb"
)

// arguments are those of one Statement, less the positional ones used so far.
type arguments struct {
	positional []*pb.Value
	named      map[string]*pb.Value
}

func newArguments(values []*pb.Value) arguments {
	args := arguments{positional: values}
	for _, v := range values {
		if name := v.GetName(); name != "" {
			if args.named == nil {
				args.named = map[string]*pb.Value{}
			}
			args.named[name] = v
		}
	}
	if args.named != nil {
		args.positional = nil
		for _, v := range values {
			if v.GetName() == "" {
				args.positional = append(args.positional, v)
			}
		}
	}
	return args
}

// take returns the argument for a parameter: the one with its name, or else the
// next positional one.
func (a *arguments) take(s *sqlite3.Stmt, param int) (v *pb.Value, ok bool) {
	if a.named != nil {
		if name := s.BindName(param); name != "" && name[0] != '?' && a.named[name[1:]] != nil {
			return a.named[name[1:]], true
		}
	}
	if len(a.positional) == 0 {
		return nil, false
	}
	v, a.positional = a.positional[0], a.positional[1:]
	return v, true
}

func (c *conn) bind(s *statement, args *arguments) error {
	got := 0
	for param := 1; param <= s.params; param++ {
		if v, ok := args.take(s.Stmt, param); ok {
			got++
			if err := bindValue(s.Stmt, param, v); err != nil {
				return c.judge(err)
			}
		}
	}
	if got < s.params {
		return reject(fmt.Sprintf("not enough args to execute query: want %d got %d", s.params, got))
	}
	return nil
}

func bindValue(s *sqlite3.Stmt, param int, v *pb.Value) error {
	switch v.GetKind() {
	case pb.Value_INTEGER:
		return s.BindInt64(param, v.Integer)
	case pb.Value_REAL:
		return s.BindFloat(param, math.Float64frombits(v.Real))
	case pb.Value_TEXT:
		// BindText copies the bytes before it returns.
		return s.BindText(param, unsafe.String(unsafe.SliceData(v.Data), len(v.Data)))
	case pb.Value_BLOB:
		return bindBlob(s, param, v.Data)
	default:
		return s.BindNull(param)
	}
}

// bindBlob binds a nil slice as an empty blob, where the library would bind NULL.
func bindBlob(s *sqlite3.Stmt, param int, data []byte) error {
	if len(data) == 0 {
		return s.BindZeroBlob(param, 0)
	}
	return s.BindBlob(param, data)
}

// describe fills in the columns of a statement that has taken its first step.
func describe(s *sqlite3.Stmt, result *pb.Result, hasRow bool) {
	for i := range s.ColumnCount() {
		declared := strings.ToLower(s.ColumnDeclType(i))
		if declared == "" && hasRow {
			declared = typeName(s.ColumnType(i))
		}
		result.Columns = append(result.Columns, strings.ToValidUTF8(s.ColumnName(i), "\uFFFD"))
		result.Types = append(result.Types, declared)
	}
}

func typeName(t sqlite3.Datatype) string {
	switch t {
	case sqlite3.INTEGER:
		return "integer"
	case sqlite3.FLOAT:
		return "real"
	case sqlite3.TEXT:
		return "text"
	case sqlite3.BLOB:
		return "blob"
	default:
		return ""
	}
}

// collect adds the current row to result, and reports whether there was room.
func (c *conn) collect(s *sqlite3.Stmt, result *pb.Result) bool {
	values := make([]pb.Value, len(result.Columns))
	row := &pb.Row{Values: make([]*pb.Value, len(values))}
	for i := range values {
		v := &values[i]
		var data []byte
		switch s.ColumnType(i) {
		case sqlite3.INTEGER:
			v.Kind, v.Integer = pb.Value_INTEGER, s.ColumnInt64(i)
		case sqlite3.FLOAT:
			v.Kind, v.Real = pb.Value_REAL, math.Float64bits(s.ColumnFloat(i))
		case sqlite3.TEXT:
			v.Kind, data = pb.Value_TEXT, s.ColumnRawText(i)
		case sqlite3.BLOB:
			v.Kind, data = pb.Value_BLOB, s.ColumnValue(i).RawBlob()
		}
		if c.room -= valueOverhead + len(data); c.room < 0 {
			return false
		}
		v.Data = append(v.Data, data...)
		row.Values[i] = v
	}
	result.Rows = append(result.Rows, row)
	return true
}

func (c *conn) tooLarge() rejection {
	if c.mode == writing {
		return reject(fmt.Sprintf("result too large: a write may return %d MiB; read the rows with a query", MaxWriteResult>>20))
	}
	return reject(fmt.Sprintf("result too large: a query may return %d MiB; add a LIMIT", MaxQueryResult>>20))
}
