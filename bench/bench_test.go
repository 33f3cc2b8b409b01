package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/canvassdb/canvass/internal/bench"
)

func TestJudge(t *testing.T) {
	g := row("rate", "a/canvass: x", "").beside("etcd", "a/etcd: x")
	// The ratio of the medians is 4. The median of the ratios is 2.
	rounds := []figures{{g.figure: 10, g.base: 10}, {g.figure: 40, g.base: 20}, {g.figure: 50, g.base: 5}}
	full := settings{Scale: 1}
	for _, c := range []struct {
		goal   goal
		report report
		want   string
	}{
		{g.ratioAtLeast(2, ""), report{Rounds: rounds}, "met"},
		{g.ratioAtLeast(2.5, ""), report{Rounds: rounds}, "missed"},
		{g.ratioAtMost(1, ""), report{Rounds: rounds}, "missed"},
		{g.atMost(39), report{Rounds: rounds}, "missed"},
		{g.atMost(40).scaled(), report{Rounds: rounds, Settings: full}, "met"},
		{g.atMost(40).scaled(), report{Rounds: rounds, Settings: settings{Scale: 0.1}}, "not judged: scaled"},
		{g.ratioAtMost(1, ""), report{Rounds: []figures{{g.figure: 1}}}, "not compared"},
		{g.atMost(40), report{Rounds: rounds, Failures: []string{"round 4, a/canvass: lost"}}, "failed in a round"},
	} {
		if o, _ := c.report.judge(c.goal); o.Verdict != c.want {
			t.Errorf("got %+v, want %s", o, c.want)
		}
	}
}

func TestChooseAddsWhatACaseIsComparedWith(t *testing.T) {
	trials, err := choose("counter", "canvass,empty")
	var names []string
	for _, trial := range trials {
		names = append(names, trial.name())
	}
	if err != nil || !slices.Equal(names, []string{"upsert/canvass", "counter/canvass"}) {
		t.Errorf("got %v, %v", names, err)
	}
	if _, err := choose("upsert,nonsense", "canvass"); err == nil {
		t.Error("an unknown case was accepted")
	}
}

func TestLeanClientSendsEachWrite(t *testing.T) {
	seen := make(chan []any, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body [1][]any
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		seen <- body[0]
		fmt.Fprint(w, "done")
	}))
	defer server.Close()
	w := bench.Upsert(bench.MaxKeys, 25)
	c := newLeanClient(server.URL, w, "done")
	values := map[any]bool{}
	for _, n := range []int64{1, 0, 2} {
		if err := c.write(t.Context(), n); err != nil {
			t.Fatal(err)
		}
		got := <-seen
		if len(got) != 3 || got[0] != w.SQL || got[1] != float64(w.Key(n)) || len(fmt.Sprint(got[2])) != w.Size || values[got[2]] {
			t.Fatalf("write %d arrived as %v", n, got)
		}
		values[got[2]] = true
	}
}

func TestOnlyCommittedAnswersCount(t *testing.T) {
	answer := func(status, body string) string {
		return fmt.Sprintf("HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
	}
	good := answer("200 OK", "committed")
	for text, ok := range map[string]bool{
		good:                                   true,
		good[:len(good)-1]:                     false,
		answer("200 OK", "pending") + good:     false,
		answer("503 Unavailable", "committed"): false,
		"HTTP/1.1 200 OK\r\n\r\ncommitted":     false,
		"":                                     false,
	} {
		if err := readAnswer(bufio.NewReader(strings.NewReader(text)), [][]byte{[]byte("committed")}); (err == nil) != ok {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestRelayDelaysBothDirections(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "through") }))
	defer server.Close()
	l, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go relay(t.Context(), l, server.Listener.Addr().String(), farApart/2)
	began := time.Now()
	resp, err := server.Client().Get("http://" + l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != "through" || time.Since(began) < farApart {
		t.Errorf("got %q after %v", body, time.Since(began))
	}
}

func TestAWriteFasterThanTheDelayIsCaught(t *testing.T) {
	r := &bench.Result{Latencies: []time.Duration{farApart - 1, 2 * farApart}}
	if checkDelay(r, farApart) == nil || checkDelay(r, farApart-1) != nil {
		t.Error("the check does not turn on the fastest write")
	}
}

func TestMemoryIsNotADisk(t *testing.T) {
	if err := checkDisk("/dev/shm"); err == nil {
		t.Error("/dev/shm passed for a disk")
	}
}
