package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/canvassdb/canvass"
)

// AppendResults appends an array of results.
func (f Form) AppendResults(dst []byte, results []canvass.Result) []byte {
	dst = append(dst, '[')
	for i := range results {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = f.AppendResult(dst, &results[i])
	}
	return append(dst, ']')
}

// AppendResult appends one result.
func (f Form) AppendResult(dst []byte, r *canvass.Result) []byte {
	dst = append(dst, '{')
	if r.Error != "" {
		return append(AppendString(appendKey(dst, "error"), r.Error), '}')
	}
	if r.LastInsertID != 0 {
		dst = strconv.AppendInt(appendKey(dst, "last_insert_id"), r.LastInsertID, 10)
	}
	if r.RowsAffected != 0 {
		dst = strconv.AppendInt(appendKey(dst, "rows_affected"), r.RowsAffected, 10)
	}
	switch {
	case f.Associative && r.Columns == nil:
		dst = append(appendKey(dst, "rows"), "null"...)
	case f.Associative:
		dst = f.appendAssociative(dst, r)
	case r.Columns != nil:
		dst = appendList(appendKey(dst, "columns"), r.Columns, AppendString)
		dst = appendList(appendKey(dst, "types"), r.Types, AppendString)
		if len(r.Values) > 0 {
			dst = appendList(appendKey(dst, "values"), r.Values, f.appendRow)
		}
	}
	return append(dst, '}')
}

func (f Form) appendRow(dst []byte, row []any) []byte { return appendList(dst, row, f.appendValue) }

func (f Form) appendAssociative(dst []byte, r *canvass.Result) []byte {
	// Of columns with one name the last wins, as it would in a client's own map.
	var kept []int
	for i, name := range r.Columns {
		if !slices.Contains(r.Columns[i+1:], name) {
			kept = append(kept, i)
		}
	}
	object := func(dst []byte, row []any) []byte {
		dst = append(dst, '{')
		for n, i := range kept {
			if n > 0 {
				dst = append(dst, ',')
			}
			dst = f.appendValue(append(AppendString(dst, r.Columns[i]), ':'), row[i])
		}
		return append(dst, '}')
	}
	types := make([]any, len(r.Columns))
	for i, name := range r.Types {
		types[i] = name
	}
	dst = object(appendKey(dst, "types"), types)
	return appendList(appendKey(dst, "rows"), r.Values, object)
}

// Result is a result in the exact form, for decoding.
type Result struct {
	Columns      []string `json:"columns"`
	Types        []string `json:"types"`
	Values       []row    `json:"values"`
	RowsAffected int64    `json:"rows_affected"`
	LastInsertID int64    `json:"last_insert_id"`
	Error        string   `json:"error"`
}

// Decode returns the library's form of r.
func (r Result) Decode() canvass.Result {
	out := canvass.Result{Columns: r.Columns, Types: r.Types, RowsAffected: r.RowsAffected, LastInsertID: r.LastInsertID, Error: r.Error}
	for _, values := range r.Values {
		out.Values = append(out.Values, values)
	}
	return out
}

// DecodeResults reads an array of results in the exact form.
func DecodeResults(data []byte) ([]canvass.Result, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var results []Result
	err := json.Unmarshal(data, &results)
	var out []canvass.Result
	for _, r := range results {
		out = append(out, r.Decode())
	}
	return out, err
}

// row is an array of values in the exact form.
type row []any

func (r *row) UnmarshalJSON(data []byte) error {
	d := jsontext.NewDecoder(bytes.NewBuffer(data))
	tok, err := d.ReadToken()
	if err != nil || tok.Kind() == 'n' {
		return err
	}
	if tok.Kind() != '[' {
		return errors.New("a row is not an array")
	}
	for {
		if tok, err = d.ReadToken(); err != nil || tok.Kind() == ']' {
			return err
		}
		v, err := readValue(d, tok, true)
		if err != nil {
			return err
		}
		*r = append(*r, v)
	}
}

// AppendChanges appends one round's row changes.
func (f Form) AppendChanges(dst []byte, rc canvass.RoundChanges) []byte {
	dst = strconv.AppendUint(append(dst, `{"round":`...), rc.Round, 10)
	return append(appendList(appendKey(dst, "changes"), rc.Changes, f.appendChange), '}')
}

func (f Form) appendChange(dst []byte, c canvass.Change) []byte {
	dst = AppendString(append(dst, `{"txn":`...), c.Txn)
	dst = AppendString(appendKey(dst, "table"), c.Table)
	dst = AppendString(appendKey(dst, "op"), c.Op)
	dst = strconv.AppendInt(appendKey(dst, "rowid"), c.RowID, 10)
	if c.Columns != nil {
		dst = appendList(appendKey(dst, "columns"), c.Columns, AppendString)
	}
	if c.Old != nil {
		dst = f.appendRow(appendKey(dst, "old"), c.Old)
	}
	if c.New != nil {
		dst = f.appendRow(appendKey(dst, "new"), c.New)
	}
	return append(dst, '}')
}

// DecodeChanges reads one round's row changes in the exact form.
func DecodeChanges(data []byte) (canvass.RoundChanges, error) {
	var in struct {
		Round   uint64
		Changes []struct {
			Txn, Table, Op string
			RowID          int64
			Columns        []string
			Old, New       row
		}
	}
	err := json.Unmarshal(data, &in)
	out := canvass.RoundChanges{Round: in.Round}
	for _, c := range in.Changes {
		out.Changes = append(out.Changes, canvass.Change{
			Txn: c.Txn, Table: c.Table, Op: c.Op, RowID: c.RowID, Columns: c.Columns, Old: c.Old, New: c.New,
		})
	}
	return out, err
}
