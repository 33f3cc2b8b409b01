package bench

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

func TestQuantileAndMedian(t *testing.T) {
	var sorted []time.Duration
	for i := range 200 {
		sorted = append(sorted, time.Duration(i+1))
	}
	for q, want := range map[float64]time.Duration{0: 1, 0.5: 100, 0.99: 198, 0.999: 200, 1: 200} {
		if got := Quantile(sorted, q); got != want {
			t.Errorf("quantile %v is %d, want %d", q, got, want)
		}
	}
	if odd, even := Median([]float64{9, 1, 2}), Median([]float64{9, 1, 4, 2}); odd != 2 || even != 3 {
		t.Errorf("the medians are %v and %v, want 2 and 3", odd, even)
	}
}

func TestKeysAreAllUsedBeforeAnyRepeats(t *testing.T) {
	for _, keys := range []int64{1, 7, 1024, DefaultKeys} {
		seen := make([]bool, keys)
		for n := range keys {
			seen[Upsert(keys, 1).Key(n)] = true
		}
		if i := slices.Index(seen, false); i >= 0 {
			t.Errorf("key %d of %d was not used", i, keys)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		name  string
		tally Tally
		count Count
		ok    bool
	}{
		{"exact", Tally{60, 60}, Count{60, 0}, true},
		{"keys used again", Tally{100, 250}, Count{250, 0}, true},
		{"an overwrite lost", Tally{100, 249}, Count{250, 0}, false},
		{"a write doubled", Tally{100, 251}, Count{250, 0}, false},
		{"a row missing", Tally{99, 250}, Count{250, 0}, false},
		{"a row too many", Tally{61, 60}, Count{60, 0}, false},
		{"some failed writes applied", Tally{62, 62}, Count{60, 5}, true},
		{"an acknowledged write lost among failures", Tally{59, 59}, Count{60, 5}, false},
	} {
		if err := Upsert(100, 1).Check(c.tally, c.count); (err == nil) != c.ok {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

// steady takes 10 ms for each write, and fails those from one number up to another.
func steady(from, to int64, failure error) Writer {
	return func(_ context.Context, n int64) error {
		time.Sleep(10 * ms)
		if from <= n && n < to {
			return failure
		}
		return nil
	}
}

func TestLoadMeasuresOnlyItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := steady(0, 0, nil)
		r, err := Load{Clients: []Writer{client, client}, Warmup: 105 * ms, Duration: time.Second}.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if r.Rate() != 200 || r.Acked != 222 || len(r.Latencies) != 202 || r.Millis(0.5) != 10 {
			t.Errorf("rate %v, %d acknowledged, %d latencies with median %v", r.Rate(), r.Acked, len(r.Latencies), r.Millis(0.5))
		}
	})
}

func TestLoadWithFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refused := errors.New("refused")
		load := Load{Clients: []Writer{steady(5, 8, refused)}, Duration: time.Second}
		if _, err := load.Run(t.Context()); !errors.Is(err, refused) {
			t.Errorf("got %v, want the write's error", err)
		}
		load.Persist = true
		r, err := load.Run(t.Context())
		if err != nil || r.Failed != 3 || r.Pauses[0] != 40*ms+3*retryPause {
			t.Errorf("three failures gave %+v, %v", r, err)
		}
		load.Clients[0] = steady(5, 1000, refused)
		if r, err = load.Run(t.Context()); err != nil || r.Pauses[0] < 950*ms {
			t.Errorf("a pause that never ends gave %+v, %v", r, err)
		}
	})
}
