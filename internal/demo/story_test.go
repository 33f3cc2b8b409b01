package demo

import (
	"bytes"
	"net"
	"os"
	"strings"
	"testing"
)

// command runs `canvass demo` with its temporary files in a folder of their own.
func command(t *testing.T, args ...string) (output, temp string, err error) {
	temp = t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	var out bytes.Buffer
	cmd := Command()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	err = cmd.ExecuteContext(t.Context())
	return out.String(), temp, err
}

func TestStory(t *testing.T) {
	output, temp, err := command(t, "--once")
	t.Log("\n" + output)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"15 sales are pending", "'s agent has votes from ", "DECIDED", "'s agent won ",
		"10 sales committed and 5 rejected (CHECK constraint failed: qty >= 0)", "All five copies agree",
	} {
		if !strings.Contains(output, want) {
			t.Errorf("the story lacks %q", want)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}
}

func TestPortInUseIsNamedBeforeTheStory(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	output, _, err := command(t, "--http", taken.Addr().String())
	if err == nil || !strings.Contains(err.Error(), taken.Addr().String()+" is already in use") || output != "" {
		t.Fatalf("got error %v after the output %q", err, output)
	}
}

func TestJudgeRefusesWrongEndings(t *testing.T) {
	for name, spoil := range map[string]func(*replica){
		"none":       nil,
		"digest":     func(r *replica) { r.digest = "other" },
		"rows":       func(r *replica) { r.rows = "other" },
		"stock left": func(r *replica) { r.left = 1 },
		"lost sale":  func(r *replica) { r.states[2] = "committed" },
		"undecided":  func(r *replica) { r.states[2] = "pending" },
	} {
		var copies []replica
		for range devices() {
			copies = append(copies, replica{states: []string{"committed", "committed", "rejected"}, sold: stock, rows: "rows", digest: "digest"})
		}
		if spoil != nil {
			spoil(&copies[3])
		}
		if _, err := judge(copies); (err != nil) != (spoil != nil) {
			t.Errorf("with %s spoilt, judge gave %v", name, err)
		}
	}
}
