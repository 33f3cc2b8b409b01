// Package chart draws the experiments' line and bar charts as SVG that needs
// nothing from elsewhere and follows the viewer's light or dark theme.
package chart

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"
)

// Point is one measurement.
type Point struct{ X, Y float64 }

// Series is a line, or one bar in each group.
type Series struct {
	Name   string
	Points []Point
}

// Axis labels and scales one direction. A linear axis always includes zero.
type Axis struct {
	Label string
	// Log spaces powers of ten evenly. Every value must then be above zero.
	Log bool
	// Whole keeps the ticks of a linear axis on whole numbers, for counts.
	Whole bool
}

// Chart is one panel of a picture.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
	// Groups, if set, makes this a bar chart: the i-th point of each series is a
	// bar in the i-th group, and the points' X is not used.
	Groups []string
}

const (
	width      = 720
	plotLeft   = 76
	plotRight  = width - 28
	plotHeight = 230
	lineHeight = 20
	// glyphWidth is a generous mean, for laying out text without its font.
	glyphWidth = 7.5
	colours    = 6
)

// Series differ by dash as well as colour, for print and for colour-blind readers.
const style = `<style>
svg{font:13px system-ui,sans-serif}
.page{fill:#fff}text{fill:#24292f}.title{font-size:15px;font-weight:600}.grid{stroke:#d8dee4}
.line{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round}.mark{fill:currentColor}
.s0{color:#0072b2}.s1{color:#d55e00}.s2{color:#009e73}.s3{color:#a8508a}.s4{color:#997000}.s5{color:#57606a}
.s1 .line{stroke-dasharray:7 4}.s2 .line{stroke-dasharray:2 3}.s3 .line{stroke-dasharray:9 3 2 3}.s4 .line{stroke-dasharray:13 4}.s5 .line{stroke-dasharray:4 6}
@media(prefers-color-scheme:dark){.page{fill:#0d1117}text{fill:#e6edf3}.grid{stroke:#30363d}
.s0{color:#56b4e9}.s1{color:#ff9a52}.s2{color:#3fd0a4}.s3{color:#e59cc8}.s4{color:#f0e442}.s5{color:#b1bac4}}
</style>`

// Write draws the charts, one above another, as one SVG picture. It writes
// nothing if any of them cannot be drawn.
func Write(w io.Writer, charts ...Chart) error {
	if len(charts) == 0 {
		return errors.New("no chart to draw")
	}
	var c canvas
	titles := make([]string, len(charts))
	for i, chart := range charts {
		if err := c.panel(chart); err != nil {
			return fmt.Errorf("chart %q: %w", chart.Title, err)
		}
		titles[i] = chart.Title
	}
	_, err := fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f">
<title>%s</title>
%s
<rect class="page" width="100%%" height="100%%"/>
%s</svg>
`, width, c.top, escape(strings.Join(titles, "; ")), style, &c.svg)
	return err
}

// File is a flag that names a picture to write. It refuses a bad name as it is
// parsed, so that no run is wasted and no other kind of file is replaced.
type File string

func (f *File) String() string { return string(*f) }

// Type implements pflag.Value.
func (*File) Type() string { return "file" }

// Set implements pflag.Value.
func (f *File) Set(path string) error {
	if !strings.EqualFold(filepath.Ext(path), ".svg") {
		return errors.New("give a file name that ends in .svg")
	}
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no folder %s", filepath.Dir(path))
	}
	*f = File(path)
	return nil
}

// WriteFile is Write to the named file, which is untouched if the charts cannot be drawn.
func WriteFile(path string, charts ...Chart) error {
	var b bytes.Buffer
	if err := Write(&b, charts...); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o644)
}

type canvas struct {
	svg bytes.Buffer
	top float64 // where the next thing goes
}

func (c *canvas) panel(chart Chart) error {
	var xs, ys []float64
	for _, s := range chart.Series {
		if len(chart.Groups) > 0 && len(s.Points) != len(chart.Groups) {
			return fmt.Errorf("series %q has %d points for %d groups", s.Name, len(s.Points), len(chart.Groups))
		}
		for _, p := range s.Points {
			xs, ys = append(xs, p.X), append(ys, p.Y)
		}
	}
	c.text(plotLeft, c.top+28, `class="title"`, chart.Title)
	c.top += 50
	c.legend(chart)
	bottom := c.top + plotHeight
	y, err := newScale(chart.Y, ys, bottom, c.top)
	if err != nil {
		return err
	}
	for _, tick := range y.ticks {
		c.grid(plotLeft, y.at(tick), plotRight, y.at(tick))
		c.text(plotLeft-8, y.at(tick)+4, `text-anchor="end"`, label(tick))
	}
	if len(chart.Groups) > 0 {
		c.bars(chart, y)
	} else {
		x, err := newScale(chart.X, xs, plotLeft, plotRight)
		if err != nil {
			return err
		}
		c.lines(chart, x, y)
	}
	c.text((plotLeft+plotRight)/2, bottom+40, `text-anchor="middle"`, chart.X.Label)
	c.text(-(c.top + plotHeight/2), 20, `text-anchor="middle" transform="rotate(-90)"`, chart.Y.Label)
	c.top = bottom + 56
	return nil
}

func (c *canvas) legend(chart Chart) {
	x := float64(plotLeft)
	for i, s := range chart.Series {
		room := 50 + glyphWidth*float64(utf8.RuneCountInString(s.Name))
		if x > plotLeft && x+room > width {
			x, c.top = plotLeft, c.top+lineHeight
		}
		key := `<g class="s%d"><path class="line" d="M%.1f %.1fh26"/></g>`
		if len(chart.Groups) > 0 {
			key = `<g class="s%d"><path class="mark" d="M%.1f %.1fm0 -5h26v10h-26z"/></g>`
		}
		c.add(key, i%colours, x, c.top-4)
		c.text(x+32, c.top, "", s.Name)
		x += room
	}
	c.top += lineHeight
}

func (c *canvas) lines(chart Chart, x, y scale) {
	for _, tick := range x.ticks {
		c.grid(x.at(tick), y.from, x.at(tick), y.to)
		c.text(x.at(tick), y.from+18, `text-anchor="middle"`, label(tick))
	}
	for i, s := range chart.Series {
		path := make([]string, len(s.Points))
		for j, p := range s.Points {
			path[j] = fmt.Sprintf("%.1f,%.1f", x.at(p.X), y.at(p.Y))
		}
		c.add(`<g class="s%d"><polyline class="line" points="%s"/>`, i%colours, strings.Join(path, " "))
		// Marks on a dense line would hide its dashes.
		if len(s.Points) <= 50 {
			for _, p := range s.Points {
				c.add(`<circle class="mark" cx="%.1f" cy="%.1f" r="3"/>`, x.at(p.X), y.at(p.Y))
			}
		}
		c.add(`</g>`)
	}
}

func (c *canvas) bars(chart Chart, y scale) {
	group := float64(plotRight-plotLeft) / float64(len(chart.Groups))
	bar := group * 0.8 / float64(len(chart.Series))
	base := y.at(max(0, y.ticks[0]))
	for g, name := range chart.Groups {
		left := plotLeft + group*float64(g)
		c.text(left+group/2, y.from+18, `text-anchor="middle"`, name)
		for i, s := range chart.Series {
			end := y.at(s.Points[g].Y)
			c.add(`<rect class="mark s%d" x="%.1f" y="%.1f" width="%.1f" height="%.1f"/>`,
				i%colours, left+group*0.1+bar*float64(i), min(base, end), bar*0.92, max(base-end, end-base))
		}
	}
}

func (c *canvas) grid(x1, y1, x2, y2 float64) {
	c.add(`<path class="grid" d="M%.1f %.1fL%.1f %.1f"/>`, x1, y1, x2, y2)
}

func (c *canvas) text(x, y float64, attributes, s string) {
	c.add(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, escape(s))
}

func (c *canvas) add(format string, args ...any) {
	fmt.Fprintf(&c.svg, format, args...)
	c.svg.WriteByte('\n')
}

func escape(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(s)) // A Builder cannot fail.
	return b.String()
}
