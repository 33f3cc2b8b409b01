package wire

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
)

func TestArgumentForms(t *testing.T) {
	for text, want := range map[string][]any{
		`null, true, false`:                    {nil, int64(1), int64(0)},
		`9223372036854775807, -0, 1.0, 1e2`:    {int64(math.MaxInt64), int64(0), 1.0, 100.0},
		`9223372036854775808, -9e999`:          {0x1p63, math.Inf(-1)},
		`"x'00fF'", " X'' ", [0, 255], []`:     {[]byte{0, 255}, []byte{}, []byte{0, 255}, []byte{}},
		`"x'0'", "x'zz'", "x'", "AAE="`:        {"x'0'", "x'zz'", "x'", "AAE="},
		`["blob", "AAE="], ["text", "/w=="]`:   {[]byte{0, 1}, "\xff"},
		`"\ud83d\ude00\u0000"`:                 {"😀\x00"},
		`1, {"a": [7], "b": null}, {"c": "d"}`: {int64(1), sql.Named("a", []byte{7}), sql.Named("b", nil), sql.Named("c", "d")},
	} {
		got, err := new(Parser).Statements([]byte(`[["S", `+text+`], "T"]`), false)
		if err != nil || !reflect.DeepEqual(got, []canvass.Statement{{SQL: "S", Args: want}, {SQL: "T"}}) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestBadBodiesNameTheCause(t *testing.T) {
	var p Parser // Reused, as a failure must leave nothing behind.
	for body, want := range map[string]string{
		``:                          "empty",
		`SELECT 1`:                  "text/plain",
		`{"sql": "S"}`:              "not an array",
		`["S"`:                      "invalid JSON",
		`["S",]`:                    "invalid JSON",
		`["S"] ["T"]`:               "more text",
		`["S", 5]`:                  "statement 2",
		`[[]]`:                      "statement 1",
		`[["S", [256]]]`:            "0 to 255",
		`[["S", ["a", "b"]]]`:       "0 to 255",
		`[["S", ["blob", "*"]]]`:    "base64",
		`[["S", {"a": {"b": 1}}]]`:  "object",
		`[["S", {"a": 1, "a": 2}]]`: "duplicate",
		"[[\"S\", \"caf\xe9\"]]":    "UTF-8",
		strings.Repeat("[", 100000): "statement 1",
	} {
		if _, err := p.Statements([]byte(body), false); !errors.Is(err, canvass.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", body, err, want)
		}
	}
}

func TestCountLimits(t *testing.T) {
	for name, limit := range map[string]func(extra int) string{
		"statements": func(extra int) string { return `[""` + strings.Repeat(`,""`, canvass.MaxStatements-1+extra) + `]` },
		"arguments":  func(extra int) string { return `[[""` + strings.Repeat(`,null`, MaxArgs+extra) + `]]` },
	} {
		if name == "arguments" && testing.Short() {
			continue
		}
		if _, err := new(Parser).Statements([]byte(limit(0)), false); err != nil {
			t.Errorf("%s at the limit: %v", name, err)
		}
		if _, err := new(Parser).Statements([]byte(limit(1)), false); !errors.Is(err, canvass.ErrLimit) {
			t.Errorf("%s past the limit: %v", name, err)
		}
	}
}

func TestResultForms(t *testing.T) {
	r := canvass.Result{
		Columns: []string{"a", "b", "a"}, Types: []string{"real", "blob", "text"},
		Values: [][]any{{1.0, []byte{1, 2}, "\xff"}, {math.Inf(1), nil, int64(-7)}},
	}
	const head = `{"columns":["a","b","a"],"types":["real","blob","text"],"values":`
	for form, want := range map[Form]string{
		{}:                  head + `[[1,"AQI=","�"],["Infinity",null,-7]]}`,
		{BlobArray: true}:   head + `[[1,[1,2],"�"],["Infinity",null,-7]]}`,
		{Exact: true}:       head + `[[1.0,["blob","AQI="],["text","/w=="]],[9e999,null,-7]]}`,
		{Associative: true}: `{"types":{"b":"blob","a":"text"},"rows":[{"b":"AQI=","a":"�"},{"b":null,"a":-7}]}`,
	} {
		if got := string(form.AppendResult(nil, &r)); got != want {
			t.Errorf("%+v:\n got %s\nwant %s", form, got, want)
		}
	}
	got, err := DecodeResults(Form{Exact: true}.AppendResults(nil, []canvass.Result{r}))
	if err != nil || !reflect.DeepEqual(got, []canvass.Result{r}) {
		t.Errorf("read back as %#v, %v", got, err)
	}
}

// FuzzStatements holds the parser to the standard library's idea of JSON, and
// checks that whatever it takes survives the exact form.
func FuzzStatements(f *testing.F) {
	f.Add(`["S", ["T", 1, -0.0, 1e999, "x'00'", [1], ["text", "/w=="], {"a": true}]]`, false)
	f.Add(`[["T", "x'00'", 1e21, 1e-7, ["blob", ""]]] `, true)
	f.Fuzz(func(t *testing.T, body string, exact bool) {
		var p Parser
		stmts, err := p.Statements([]byte(body), exact)
		if err != nil {
			if !errors.Is(err, canvass.ErrInvalid) && !errors.Is(err, canvass.ErrLimit) {
				t.Fatalf("an error of no kind: %v", err)
			}
			return
		}
		if !json.Valid([]byte(body)) {
			t.Fatal("took invalid JSON")
		}
		again, err := Form{Exact: true}.AppendStatements(nil, stmts)
		if err != nil {
			t.Fatal(err)
		}
		back, err := p.Statements(again, true)
		if err != nil || len(back) != len(stmts) {
			t.Fatalf("%s: %v", again, err)
		}
		for i, s := range stmts {
			// Printing tells -0.0 from 0.0, and DeepEqual 1.0 from 1.
			if len(s.Args) > 0 && !reflect.DeepEqual(back[i], s) || fmt.Sprint(back[i]) != fmt.Sprint(s) {
				t.Fatalf("%#v came back as %#v", s, back[i])
			}
		}
	})
}
