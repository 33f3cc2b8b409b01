package hvu

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// TestCheckCatchesBrokenRules tests the exhaustive check itself: it is run on a
// copy of the source with one rule broken, and must find a disagreement.
func TestCheckCatchesBrokenRules(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the package six times")
	}
	for _, m := range []struct{ name, file, sound, broken string }{
		{"commit on a won vote alone", "rules.go", "x.Votes >= FastQuorum(n)", "Winner(votes, n) != None"},
		{"winner ignores unknown votes", "winner.go", "if x.Votes <= unknown {", "if unknown = 0; x.Votes <= unknown {"},
		{"fast quorum one smaller", "winner.go", "n - (Majority(n)-1)/2", "max(1, n-(Majority(n)-1)/2-1)"},
		{"re-vote on fewer than Q acks", "rules.go", "knownAcks >= q &&", "knownAcks >= q-1 &&"},
		{"re-vote ignores known acks", "rules.go", "if len(acks) > 0 {", "if len(acks) < 0 {"},
		{"re-vote picks any agent", "rules.go", "leader(votes).Agent\n\t\tif len(acks)", "r.agents[0]\n\t\tif len(acks)"},
	} {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			overlay := overlayWith(t, m.file, m.sound, m.broken)
			out, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-ldflags=-s -w",
				"-overlay", overlay, "-run", "^TestAgreementExhaustively$/^[34]_", ".", "-voters=4").CombinedOutput()
			if err == nil || !strings.Contains(string(out), disagreement) {
				t.Fatalf("the check found no disagreement (%v):\n%s", err, out)
			}
			t.Logf("%s", out)
		})
	}
}

// overlayWith returns a build overlay in which file has one piece of text replaced.
func overlayWith(t *testing.T, file, old, replacement string) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(file)
	must(err)
	data, err := os.ReadFile(original)
	must(err)
	source := strings.ReplaceAll(string(data), "\r\n", "\n")
	if n := strings.Count(source, old); n != 1 {
		t.Fatalf("%s has %q %d times, not once: update this mutation", file, old, n)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, file), filepath.Join(dir, "overlay.json")
	must(os.WriteFile(mutant, []byte(strings.Replace(source, old, replacement, 1)), 0o600))
	data, err = json.Marshal(map[string]map[string]string{"Replace": {original: mutant}})
	must(err)
	must(os.WriteFile(overlay, data, 0o600))
	return overlay
}
