package ingest

import (
	"slices"
	"strings"
)

// settle leaves each field with one reading, or with none if it is text. Where
// a field's own cells leave doubt, the file's other fields may remove it.
func settle(fields []*field, d dialect, out *emitter) error {
	proven := map[string]bool{}
	for _, f := range fields {
		if !f.filled || f.want == wantAny && f.numeric() && !f.quantity {
			f.readings = nil
		}
		if len(f.readings) == 1 {
			proven[f.readings[0]] = true
		}
	}
	for _, f := range fields {
		if len(f.readings) > 1 && f.doubt.line != 0 {
			if err := f.choose(proven, d, out); err != nil {
				return err
			}
		}
		f.readings = f.readings[:min(1, len(f.readings))]
		if err := f.keepDigits(out); err != nil {
			return err
		}
		if err := f.report(out); err != nil {
			return err
		}
	}
	return nil
}

func (f *field) numeric() bool { return len(f.readings) > 0 && isNumeric(f.readings[0]) }

func (f *field) choose(proven map[string]bool, d dialect, out *emitter) error {
	likely := slices.DeleteFunc(slices.Clone(f.readings), func(r string) bool { return !proven[r] })
	switch {
	case len(likely) == 1:
		f.readings = likely
	case f.numeric() && len(likely) == 0 && d.separator == ',' && !f.fractions[comma]:
		// Where the comma is the decimal mark, spreadsheets do not separate cells with it.
		f.readings = []string{point}
		out.note("Column %.40q: the point in %q was read as a decimal mark. If it marks thousands, use --decimal comma.", f.Name, f.doubt.text)
	case f.numeric():
		return refuse("line %d: %q in column %.40q could have a decimal mark or a thousands mark: name the decimal mark with --decimal point or --decimal comma", f.doubt.line, f.doubt.text, f.Name)
	default:
		return refuse("line %d: the date %q in column %.40q can be read in more than one way: pass --date-order %s, or keep to store it as typed", f.doubt.line, f.doubt.text, f.Name, strings.Join(f.readings, " or "))
	}
	return nil
}

// keepDigits sees that no number loses digits unannounced.
func (f *field) keepDigits(out *emitter) error {
	if !f.numeric() {
		return nil
	}
	declared := strings.ToUpper(f.Type)
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case f.wide.line == 0:
	case f.want == wantAny && f.fractions[f.readings[0]]:
		f.readings, f.quantity = nil, false
		out.note("Column %.40q was stored as typed, as text, because %.40q on line %d would lose digits beside its fractions.", f.Name, f.wide.text, f.wide.line)
	case !has("INT") && (has("REAL") || has("FLOA") || has("DOUBLE")):
		return refuse("line %d: column %.40q is REAL, so %.40q would lose digits: make the column INTEGER or TEXT, or correct the cell", f.wide.line, f.Name, f.wide.text)
	}
	if f.numeric() && f.rounded.line != 0 {
		out.note("Column %.40q: numbers such as %.40q on line %d were rounded to about 16 digits.", f.Name, f.rounded.text, f.rounded.line)
	}
	return nil
}

// report refuses a field that its column cannot take, and notes what was interpreted.
func (f *field) report(out *emitter) error {
	switch bad := f.misfit; {
	case !f.filled:
	case f.numeric() && f.want == wantDate:
		out.note("Column %.40q is for dates but the file has numbers, which were stored as they are.", f.Name)
	case f.numeric() && f.currency != 0:
		out.note("Column %.40q: the sign %c was taken off the amounts.", f.Name, f.currency)
	case f.numeric():
	case len(f.readings) > 0 && f.short:
		out.note("Column %.40q: dates were stored as YYYY-MM-DD, with two-digit years taken as 1969 to 2068.", f.Name)
	case len(f.readings) > 0 && f.respelt:
		out.note("Column %.40q: dates were stored as YYYY-MM-DD.", f.Name)
	case len(f.readings) > 0:
	case f.want == wantNumber && allDigits(bad.text):
		return refuse("line %d: column %.40q holds numbers, so %.40q would not stay as typed: make the column TEXT, or correct the cell", bad.line, f.Name, bad.text)
	case f.want == wantNumber || f.want == wantBool:
		return refuse("line %d: %.40q in column %.40q is not a number, or is written unlike those above it: correct it, or pass it as --null if it means no value", bad.line, bad.text, f.Name)
	case f.want == wantDate:
		return refuse("line %d: %.40q in column %.40q is not a date, or is written unlike those above it: correct it, or pass --date-order keep to store dates as typed", bad.line, bad.text, f.Name)
	case f.respelt || f.quantity && !allDigits(bad.text):
		out.note("Column %.40q was stored as typed, as text, because of %.40q on line %d.", f.Name, bad.text, bad.line)
	}
	return nil
}

// declaration defines a new column for the field.
func (f *field) declaration() string {
	switch {
	case !f.numeric():
		return quoteName(f.Name) + " TEXT"
	case f.fractions[f.readings[0]]:
		return quoteName(f.Name) + " REAL"
	}
	return quoteName(f.Name) + " INTEGER"
}
