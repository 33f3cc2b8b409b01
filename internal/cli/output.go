package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
	"github.com/canvassdb/canvass/internal/ingest"
	"github.com/canvassdb/canvass/internal/pb"
)

// say prints one line of the command's result.
func (a *app) say(format string, args ...any) error {
	_, err := fmt.Fprintln(a.out, text.Line(fmt.Sprintf(format, args...)))
	return err
}

// note prints one line for the person, apart from the result.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.err, text.Line(fmt.Sprintf(format, args...)))
}

// printJSON prints v on one line.
func (a *app) printJSON(v any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	a.answered = true
	_, err := a.out.Write(text.JSON(b.Bytes()))
	return err
}

// answer prints v with --json, and otherwise one line.
func (a *app) answer(v any, format string, args ...any) error {
	if a.json {
		return a.printJSON(v)
	}
	return a.say(format, args...)
}

// printList prints items with --json as {key: [...]}, and otherwise as a table.
func printList[T any](a *app, key string, items []T, header string, row func(T) []string) error {
	if a.json {
		return a.printJSON(map[string][]T{key: append([]T{}, items...)})
	}
	if len(items) == 0 {
		a.note("None.")
		return nil
	}
	t := text.Table{Header: strings.Split(header, ",")}
	for _, item := range items {
		t.Add(row(item)...)
	}
	return t.Write(a.out)
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// printRows prints the results that have columns, as tables or as CSV.
func (a *app) printRows(results []canvass.Result, csv bool) error {
	first := true
	for _, r := range results {
		if r.Columns == nil || r.Error != "" {
			continue
		}
		if !first {
			fmt.Fprintln(a.out)
		}
		first = false
		write := writeTable
		if csv {
			write = writeCSV
		}
		if err := write(a.out, r); err != nil {
			return err
		}
	}
	return nil
}

func writeTable(w io.Writer, r canvass.Result) error { return resultTable(r, "").Write(w) }

func resultTable(r canvass.Result, margin string) *text.Table {
	t := &text.Table{Header: r.Columns, Rule: true, Margin: margin, Right: make([]bool, len(r.Columns))}
	for i := range t.Right {
		t.Right[i] = isNumeric(r.Values, i)
	}
	for _, values := range r.Values {
		cells := make([]string, len(values))
		for i, v := range values {
			cells[i] = text.Value(v)
		}
		t.Add(cells...)
	}
	return t
}

func isNumeric(rows [][]any, column int) (numeric bool) {
	for _, row := range rows {
		switch row[column].(type) {
		case int64, float64:
			numeric = true
		case string, []byte:
			return false
		}
	}
	return numeric
}

// writeCSV keeps text exact in a file or a pipe, and escapes it on a terminal.
func writeCSV(w io.Writer, r canvass.Result) error {
	result := &pb.Result{Columns: r.Columns}
	for _, values := range r.Values {
		row := &pb.Row{Values: make([]*pb.Value, len(values))}
		for i, v := range values {
			row.Values[i] = sqlValue(v)
		}
		result.Rows = append(result.Rows, row)
	}
	if !isTerminal(w) {
		return ingest.WriteCSV(w, result)
	}
	var b strings.Builder
	if err := ingest.WriteCSV(&b, result); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.Block(b.String()))
	return err
}

func sqlValue(v any) *pb.Value {
	switch v := v.(type) {
	case int64:
		return pb.Integer(v)
	case float64:
		return pb.Real(v)
	case string:
		return pb.Text(v)
	case []byte:
		return pb.Blob(v)
	default:
		return pb.Null()
	}
}

func resultsJSON(results []canvass.Result) json.RawMessage {
	return wire.Form{}.AppendResults(nil, results)
}
