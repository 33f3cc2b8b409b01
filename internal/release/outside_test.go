//go:build torture && linux

package release

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func TestReleasedBinariesServe(t *testing.T) {
	dir := t.TempDir()
	files, err := Build(t.Context(), Options{Version: "1.2.3", Out: dir, Targets: []string{"linux/" + runtime.GOARCH}, Log: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	t.Run("archive", func(t *testing.T) {
		run(t, dir, nil, "tar", "xzf", files[0], "--strip-components=1")
		serves(t, filepath.Join(dir, "canvass"))
	})
	t.Run("deb", func(t *testing.T) {
		run(t, dir, nil, "dpkg-deb", "--extract", files[1], "root")
		serves(t, filepath.Join(dir, "root/usr/bin/canvass"))
	})
}

// serves runs a node as the service does, from the environment, and commits on it.
func serves(t *testing.T, binary string) {
	dir := t.TempDir()
	mustHold(t, run(t, dir, nil, binary, "version"), "canvass 1.2.3 ")
	node := exec.CommandContext(t.Context(), binary, "serve")
	node.Env = []string{"CANVASS_DIR=" + filepath.Join(dir, "data"), "CANVASS_NAME=one", "CANVASS_HTTP=127.0.0.1:0", "CANVASS_LISTEN=127.0.0.1:0"}
	node.Stderr = t.Output()
	out, err := node.StdoutPipe()
	if err == nil {
		err = node.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = node.Process.Signal(syscall.SIGTERM)
		if err := node.Wait(); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
	}()
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if words := strings.Fields(lines.Text()); len(words) == 2 && words[0] == "HTTP" {
			sql := "CREATE TABLE t(n); INSERT INTO t VALUES(6 * 7) RETURNING n"
			mustHold(t, run(t, dir, nil, binary, "sql", "--url", words[1], sql), "42", "committed")
			return
		}
	}
	t.Error("the node never gave its address")
}

const outsideProgram = `package main

import (
	"context"
	"fmt"
	"log"

	"github.com/canvassdb/canvass"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	ctx := context.Background()
	node := must(canvass.Open(ctx, canvass.Config{Dir: "data", Name: "outside", Listen: "127.0.0.1:0"}))
	defer node.Close()
	c := must(node.Cluster(""))
	t := must(c.Execute(ctx, canvass.SQL("CREATE TABLE t(n); INSERT INTO t VALUES(?)", 42)))
	fmt.Println(t.State, must(c.Query(ctx, canvass.Local, "SELECT n FROM t")).Values)
}
`

// TestAnotherModuleImportsOurs uses the last commit, as a stranger's go get would.
func TestAnotherModuleImportsOurs(t *testing.T) {
	const module = "github.com/canvassdb/canvass"
	if output(t.Context(), "", "git", "rev-parse", "HEAD") == "" {
		t.Skip("not a git checkout")
	}
	root := strings.TrimSpace(run(t, "", nil, "git", "rev-parse", "--show-toplevel"))
	commit := strings.TrimSpace(run(t, root, nil, "git", "rev-parse", "HEAD"))
	run(t, root, nil, "go", "mod", "download")
	downloads := filepath.Join(strings.TrimSpace(run(t, root, nil, "go", "env", "GOMODCACHE")), "cache", "download")

	dir := t.TempDir()
	run(t, dir, nil, "git", "init", "--quiet", "--bare", "canvass.git")
	run(t, dir, nil, "git", "-C", "canvass.git", "fetch", "--quiet", "--update-shallow", root, "HEAD:refs/heads/main")
	env := []string{
		"GIT_CONFIG_GLOBAL=" + filepath.Join(dir, "gitconfig"), "GIT_ALLOW_PROTOCOL=file",
		// Ours comes by git, and its dependencies from this machine's cache.
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GOPROXY=file://" + downloads, "GOSUMDB=off", "GOWORK=off",
		// Built as a release is, it reuses that build's compiled packages.
		"GOMODCACHE=" + filepath.Join(t.TempDir(), "modules"), "GOFLAGS=-mod=mod -modcacherw -trimpath", "CGO_ENABLED=0",
	}
	run(t, dir, env, "git", "config", "--global", "url.file://"+filepath.Join(dir, "canvass.git")+".insteadOf", "https://"+module)
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte(outsideProgram), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, dir, env, "go", "mod", "init", "example.com/outside")
	run(t, dir, env, "go", "get", module+"@"+commit)
	mustHold(t, run(t, dir, env, "go", "run", "."), "committed [[42]]")
}
