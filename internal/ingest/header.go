package ingest

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/canvassdb/canvass/internal/pb"
)

// Column describes a column of an existing table.
type Column struct {
	Name string
	// Type is the declared type.
	Type                                       string
	NotNull, HasDefault, PrimaryKey, Generated bool
}

// ColumnsOf reads the result of PRAGMA table_xinfo or table_info.
func ColumnsOf(info *pb.Result) []Column {
	var columns []Column
	for _, row := range info.GetRows() {
		if v := row.Values; len(v) >= 6 {
			columns = append(columns, Column{
				Name: string(v[1].GetData()), Type: string(v[2].GetData()), NotNull: v[3].GetInteger() != 0,
				HasDefault: v[4].GetKind() != pb.Value_NULL, PrimaryKey: v[5].GetInteger() != 0,
				Generated: len(v) > 6 && v[6].GetInteger() != 0,
			})
		}
	}
	return columns
}

// fold reduces a name to what matters when people type it: "Unit Price" is unit_price.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-."+bom, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// columnIndex finds columns by the names in a header.
type columnIndex struct{ exact, folded map[string]*Column }

func indexColumns(columns []Column) columnIndex {
	index := columnIndex{map[string]*Column{}, map[string]*Column{}}
	for i := range columns {
		c := &columns[i]
		index.exact[strings.ToLower(c.Name)] = c
		if _, taken := index.folded[fold(c.Name)]; taken {
			c = nil // Only its exact name tells it from the other.
		}
		index.folded[fold(columns[i].Name)] = c
	}
	return index
}

func (x columnIndex) find(name string) *Column {
	if c := x.exact[strings.ToLower(strings.TrimSpace(name))]; c != nil {
		return c
	}
	return x.folded[fold(name)]
}

// findHeader picks the header from the first rows, below any title.
func findHeader(sample []record, existing []Column, line int) (int, error) {
	if line != 0 {
		i := slices.IndexFunc(sample, func(r record) bool { return r.line == uint64(line) })
		if i < 0 {
			return 0, refuse("--header-line is %d, and none of the first %d rows starts there", line, sampleRows)
		}
		return i, nil
	}
	if len(existing) > 0 {
		return bestMatch(sample, existing)
	}
	widths := make([]int, len(sample))
	for i, rec := range sample {
		widths[i] = rec.width()
	}
	usual, _ := commonest(slices.DeleteFunc(slices.Clone(widths), func(w int) bool { return w == 1 }))
	at := max(0, slices.IndexFunc(sample, func(r record) bool { return r.filled()*2 > usual || r.width() >= usual }))
	for _, cell := range sample[at].cells {
		if looksLikeData(cell) {
			return 0, refuse("line %d should name the columns, but holds %.40q: pass --no-header if it is data, or --header-line with the header's line", sample[at].line, cell)
		}
	}
	return at, nil
}

func looksLikeData(cell string) bool {
	cell = strings.TrimSpace(cell)
	_, point := parseNumber(cell, '.')
	_, comma := parseNumber(cell, ',')
	_, date := parseDate(cell)
	return point || comma || date
}

func bestMatch(sample []record, existing []Column) (int, error) {
	index := indexColumns(existing)
	best, most := 0, 0
	for i, rec := range sample {
		matches := 0
		for _, cell := range rec.cells {
			if index.find(cell) != nil {
				matches++
			}
		}
		if matches > most {
			best, most = i, matches
		}
	}
	if most == 0 {
		return 0, refuse("no row names any of the table's columns (%s): add a header, or pass --no-header if the cells are in that order", columnNames(existing))
	}
	return best, nil
}

func columnNames(columns []Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = fmt.Sprintf("%.40q", c.Name)
	}
	if len(names) > 30 {
		names = append(names[:30], "...")
	}
	return strings.Join(names, ", ")
}

// headerColumns gives the column for each cell of a header. A blank cell gives one with no name.
func headerColumns(header record, existing []Column) ([]Column, error) {
	index, seen := indexColumns(existing), map[string]bool{}
	columns := make([]Column, len(header.cells))
	for i, cell := range header.cells {
		if isBlank(cell) {
			continue
		}
		c := &Column{Name: strings.Join(strings.Fields(unguard(cell)), " ")}
		if len(existing) > 0 {
			if c = index.find(unguard(cell)); c == nil {
				return nil, refuse("line %d: the table has no column %.40q, only %s: rename it or remove it", header.line, cell, columnNames(existing))
			}
		}
		key := strings.ToLower(c.Name)
		if seen[key] {
			return nil, refuse("line %d names the column %.40q twice: rename one", header.line, c.Name)
		}
		columns[i], seen[key] = *c, true
	}
	return columns, nil
}

// unguard takes off the apostrophe that keeps a spreadsheet from running a cell.
func unguard(cell string) string {
	if strings.HasPrefix(cell, "'") && isFormula(cell) {
		return cell[1:]
	}
	return cell
}
