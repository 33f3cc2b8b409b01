package chart

import (
	"bytes"
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"
)

type picture struct {
	Texts []string `xml:"text"`
	Bars  []struct {
		Height string `xml:"height,attr"`
	} `xml:"rect"`
	Dots []struct {
		X float64 `xml:"cx,attr"`
		Y float64 `xml:"cy,attr"`
	} `xml:"g>circle"`
}

func draw(t *testing.T, c Chart) (p picture) {
	t.Helper()
	var b bytes.Buffer
	if err := Write(&b, c); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(b.Bytes(), &p); err != nil {
		t.Fatalf("%v in\n%s", err, &b)
	}
	return p
}

func TestLogAxesSpacePowersEvenly(t *testing.T) {
	p := draw(t, Chart{X: Axis{Log: true}, Series: []Series{{Points: []Point{{10, 0}, {100, 5}, {1000, 10}}}}})
	d := p.Dots
	if d[0].X != plotLeft || d[1].X != (plotLeft+plotRight)/2 || d[2].X != plotRight || d[0].Y-d[2].Y != plotHeight {
		t.Errorf("points drawn at %v", d)
	}
}

func TestBarsAreInProportionAndTextStaysText(t *testing.T) {
	const markup = `</text><script>alert("&%d")</script>`
	p := draw(t, Chart{
		Title: markup, X: Axis{Label: markup}, Y: Axis{Label: markup}, Groups: []string{markup, "b"},
		Series: []Series{{Name: markup, Points: []Point{{Y: 10}, {Y: 5}}}},
	})
	if p.Bars[1].Height != "230.0" || p.Bars[2].Height != "115.0" {
		t.Errorf("bars: %v", p.Bars)
	}
	if kept := slices.DeleteFunc(p.Texts, func(s string) bool { return s != markup }); len(kept) != 5 {
		t.Errorf("%d of 5 labels came through as text", len(kept))
	}
}

func TestLonePointsAreInsideThePlot(t *testing.T) {
	for _, v := range []float64{0, 1, -3, 1e-7, 1e15} {
		axis := Axis{Log: v == 1}
		d := draw(t, Chart{X: axis, Y: axis, Series: []Series{{Points: []Point{{v, v}}}}}).Dots[0]
		if !(d.X >= plotLeft && d.X <= plotRight && d.Y > 0) {
			t.Errorf("%v drawn at %v", v, d)
		}
	}
}

func TestWhatCannotBeDrawnIsRefused(t *testing.T) {
	for want, c := range map[string]Chart{
		"no points":    {},
		"NaN":          {Series: []Series{{Points: []Point{{1, math.NaN()}}}}},
		"logarithmic":  {Y: Axis{Log: true}, Series: []Series{{Points: []Point{{1, 0}}}}},
		"for 2 groups": {Groups: []string{"a", "b"}, Series: []Series{{Points: []Point{{}}}}},
	} {
		var b bytes.Buffer
		if err := Write(&b, c); err == nil || !strings.Contains(err.Error(), want) || b.Len() > 0 {
			t.Errorf("want %q and no output, got %v and %d bytes", want, err, b.Len())
		}
	}
}

func TestWholeTicks(t *testing.T) {
	s, err := newScale(Axis{Whole: true}, []float64{0, 2}, 0, 1)
	if err != nil || !slices.Equal(s.ticks, []float64{0, 1, 2}) {
		t.Errorf("got %v, %v", s.ticks, err)
	}
}
