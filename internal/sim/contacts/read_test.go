package contacts

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

const clean = "20 7 8\n40 8 9\n40 9 8\n"

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text)) // a buffer takes anything
	w.Close()
	return b.String()
}

func TestFormsOfOneTrace(t *testing.T) {
	want := &Trace{People: 3, Rows: []Row{{0, 2, 0}, {20, 0, 1}, {20, 1, 0}}}
	for name, text := range map[string]string{
		"clean":         clean,
		"gzipped":       gzipped(clean),
		"Windows":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"old Mac":       strings.ReplaceAll(clean, "\n", "\r"),
		"more fields":   "20\t7\t8\tclass A\tclass B\n40\t8\t9\tB\tB\n40\t9\t8\tB\tB",
		"spreadsheet":   "Office contacts;;\n;;\n\"T\";\"I\";\"J\"\n20;7;8\n;;\n\"40\";\"8\";\"9\"\n40.0; 9; 8\n",
		"moved columns": "i,j,t\n7,8,20\n8,9,40\n9,8,40\n",
		"out of order":  "# comment\n40 8 9\n\n  20  7  8\n40 9 8\n",
	} {
		if got, err := Read(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadTraces(t *testing.T) {
	var crowd strings.Builder
	for i := range MaxPeople {
		fmt.Fprintln(&crowd, 1, "host", i)
	}
	for want, text := range map[string]string{
		"no rows":                 "t i j\n",
		"line 1: want three":      "20 7\n" + clean,
		"line 4: want three":      clean + "60 7\n",
		`line 4: the time "NaN"`:  clean + "NaN 7 8\n",
		`the time "12:30"`:        "12:30 7 8\n",
		`line 2: the time "n/a"`:  "t,i,j\nn/a,7,8\n",
		`the time "28,820"`:       `"28,820",7,8`,
		`the time "#N/A"`:         clean + "#N/A,7,8",
		"meets itself":            "20 7 7\n",
		"in seconds":              clean + "1e12 7 8\n",
		"unexpected EOF":          gzipped(clean)[:30],
		"too long":                strings.Repeat("x", 1<<17),
		"at most 1000 people":     crowd.String(),
		`columns must be "t i j"`: crowd.String(),
		"save the sheet as CSV":   "PK\x03\x04\n" + clean,
	} {
		if _, err := Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
