package text

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestEscapes(t *testing.T) {
	for in, want := range map[string]string{
		"tea 緑茶 👩‍🚀": "tea 緑茶 👩‍🚀", "\x1b]0;x\a": `\x1b]0;x\a`, "a\rb\n\t": `a\rb\n\t`, "\x9b\u009b\u202e\x7f": `\x9b\u009b\u202e\x7f`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q", in, got)
		}
	}
	if got := Indent("a\r\n\tb\rc", "  "); got != "a\n  \tb\\rc" {
		t.Errorf("Indent gave %q", got)
	}
}

func FuzzNothingDrivesTheTerminal(f *testing.F) {
	f.Add("\x1b[2J\u009b\x7f\u2066 \xff\\")
	f.Fuzz(func(t *testing.T, s string) {
		encoded, _ := json.Marshal(s)
		for _, out := range []string{Line(s), Brief(s, 5), string(JSON(encoded))} {
			if !utf8.ValidString(out) || strings.ContainsFunc(out, unicode.IsControl) {
				t.Errorf("%q came out as %q", s, out)
			}
		}
		var before, after string
		_ = json.Unmarshal(encoded, &before)
		if err := json.Unmarshal(JSON(encoded), &after); err != nil || before != after {
			t.Errorf("JSON changed %q to %q, %v", before, after, err)
		}
	})
}

func TestOneLongCellDoesNotPadEveryRow(t *testing.T) {
	var table Table
	table.Add(strings.Repeat("x", 10_000), "a")
	table.Add("y", "b")
	var b strings.Builder
	if err := table.Write(&b); err != nil || !strings.HasSuffix(b.String(), "x  a\ny"+strings.Repeat(" ", maxPad+1)+"b\n") {
		t.Errorf("%d bytes, %v", b.Len(), err)
	}
}

func TestValue(t *testing.T) {
	for want, v := range map[string]any{"NULL": nil, "2": int64(2), "2.0": 2.0, "2328.6": 2328.600000000004, "1e+20": 1e20, "x'00ff'": []byte{0, 255}} {
		if got := Value(v); got != want {
			t.Errorf("Value(%v) = %s, want %s", v, got, want)
		}
	}
}
