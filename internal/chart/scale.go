package chart

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// maxMagnitude keeps the arithmetic on ranges finite.
const maxMagnitude = 1e100

// scale maps values onto the coordinates from..to. Its ends are its first and last ticks.
type scale struct {
	log      bool
	ticks    []float64
	from, to float64
}

func newScale(axis Axis, values []float64, from, to float64) (scale, error) {
	if len(values) == 0 {
		return scale{}, errors.New("there are no points")
	}
	for _, v := range values {
		if math.IsNaN(v) || math.Abs(v) > maxMagnitude {
			return scale{}, fmt.Errorf("axis %q cannot show %v", axis.Label, v)
		}
		if axis.Log && v < 1/maxMagnitude {
			return scale{}, fmt.Errorf("axis %q is logarithmic and cannot show %v", axis.Label, v)
		}
	}
	s := scale{log: axis.Log, from: from, to: to}
	if low, high := slices.Min(values), slices.Max(values); axis.Log {
		s.ticks = logTicks(low, high)
	} else {
		s.ticks = linearTicks(min(low, 0), max(high, 0), axis.Whole)
	}
	return s, nil
}

func (s scale) at(v float64) float64 {
	low, high := s.ticks[0], s.ticks[len(s.ticks)-1]
	if s.log {
		v, low, high = math.Log(v), math.Log(low), math.Log(high)
	}
	return s.from + (s.to-s.from)*(v-low)/(high-low)
}

// linearTicks covers the range in steps of 1, 2 or 5 times a power of ten.
func linearTicks(low, high float64, whole bool) []float64 {
	if high-low < 1/maxMagnitude {
		high = low + 1
	}
	rough := (high - low) / 6
	if whole {
		rough = max(rough, 1)
	}
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if step*factor >= rough {
			step *= factor
			break
		}
	}
	var ticks []float64
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, i*step)
	}
	return ticks
}

func logTicks(low, high float64) []float64 {
	const slack = 1e-9 // Log10(1000) falls just short of 3.
	first := int(math.Floor(math.Log10(low) + slack))
	last := max(first+1, int(math.Ceil(math.Log10(high)-slack)))
	step := (last-first)/9 + 1
	var ticks []float64
	for power := first; power < last+step; power += step {
		ticks = append(ticks, math.Pow10(power))
	}
	return ticks
}

func label(v float64) string {
	suffix := ""
	switch size := math.Abs(v); {
	case size >= 1e9:
	case size >= 1e6:
		v, suffix = v/1e6, "M"
	case size >= 1e4:
		v, suffix = v/1e3, "k"
	}
	return strconv.FormatFloat(v, 'g', 6, 64) + suffix
}
