package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

const tableCount = "SELECT count(*) FROM sqlite_schema WHERE name = '" + Table + "'"

func runCommand(ctx context.Context, args ...string) ([]byte, error) {
	var out bytes.Buffer
	cmd := Command()
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{"--clients=4"}, args...))
	err := cmd.ExecuteContext(ctx)
	return out.Bytes(), err
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantRows(t *testing.T, node *apitest.Node, sql, want string) {
	t.Helper()
	if got := node.Rows(t, sql); got != want {
		t.Errorf("%s gave %s, want %s", sql, got, want)
	}
}

// during runs a load, and calls do once its table is there.
func during(ctx context.Context, t *testing.T, node *apitest.Node, duration string, do func()) error {
	done := make(chan error, 1)
	go func() {
		_, err := runCommand(ctx, "--url", node.URL, "--duration", duration)
		done <- err
	}()
	apitest.Eventually(t, "the table is made", func() bool { return node.Rows(t, tableCount) == "[[1]]" })
	do()
	return <-done
}

func TestCommandMeasuresAndCleansUp(t *testing.T) {
	nodes := apitest.Cluster(t, 3)
	t.Setenv("CANVASS_URL", nodes[0].URL+", "+nodes[1].URL+","+nodes[2].URL+","+nodes[0].URL) // The repeat counts once.
	for _, workload := range []string{"upsert", "counter"} {
		before := nodes[0].Main.Stats().Committed
		out, err := runCommand(t.Context(), "--workload", workload, "--duration=1s", "--json")
		apitest.Check(t, err)
		var r report
		apitest.Check(t, json.Unmarshal(out, &r))
		committed := int64(nodes[0].Main.Stats().Committed - before)
		if r.Nodes != 3 || r.Writes < 1 || r.Checked < r.Writes || r.Checked > committed || r.P50 <= 0 || r.Max < r.P99 {
			t.Errorf("%d transactions committed, and the report is %s", committed, out)
		}
		wantRows(t, nodes[0], tableCount, "[[0]]")
	}
}

func TestCommandLeavesAnExistingTableAlone(t *testing.T) {
	node := apitest.One(t)
	node.Exec(t, "CREATE TABLE BENCH_scratch(k PRIMARY KEY, v, n); INSERT INTO bench_scratch VALUES(0, 'mine', 7)")
	_, err := runCommand(t.Context(), "--url", node.URL)
	wantError(t, err, "left alone")
	_, err = runCommand(t.Context(), "--url", apitest.One(t).URL, "--url", node.URL)
	wantError(t, err, "different clusters")
	wantRows(t, node, "SELECT * FROM "+Table, "[[0 mine 7]]")
}

func TestCommandCleansUpWhenInterrupted(t *testing.T) {
	node := apitest.One(t)
	ctx, interrupt := context.WithCancel(t.Context())
	if err := during(ctx, t, node, "1m", interrupt); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interruption", err)
	}
	wantRows(t, node, tableCount, "[[0]]")
}

func TestCommandNoticesAWrongCount(t *testing.T) {
	node := apitest.One(t)
	err := during(t.Context(), t, node, "2s", func() {
		_, err := node.Main.Execute(t.Context(), canvass.SQL("INSERT INTO "+Table+" VALUES(-1, '', 1)"))
		apitest.Check(t, err)
	})
	wantError(t, err, "writes are applied")
	wantRows(t, node, tableCount, "[[0]]")
}

func TestCommandRefusesBadOptions(t *testing.T) {
	url := apitest.One(t).URL
	for _, arg := range []string{"--clients=0", "--clients=1025", "--duration=0s", "--duration=1h", "--size=0", "--size=70000", "--workload=read"} {
		_, err := runCommand(t.Context(), "--url", url, arg)
		flag, _, _ := strings.Cut(arg, "=")
		wantError(t, err, flag+" must be")
	}
}
