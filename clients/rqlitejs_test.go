//go:build clients

package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestRqliteJS(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".npmrc", "package.json", "package-lock.json", "test.js"} {
		data, err := os.ReadFile(filepath.Join("rqlite-js", name))
		apitest.Check(t, err)
		apitest.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	run := func(env []string, name string, args ...string) {
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
	}
	run(nil, "npm", "ci")
	nodes := apitest.Cluster(t, 3)
	run([]string{"no_proxy=127.0.0.1"}, "node", "test.js", nodes[0].URL, nodes[1].URL, nodes[2].URL, apitest.One(t).URL)
}
