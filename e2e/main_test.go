package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// patience bounds every wait whose length is not itself under test.
const patience = 90 * time.Second

// binaryVariable names the command under test. TestMain builds one if it is unset.
const binaryVariable = "E2E_BINARY"

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	if os.Getenv(binaryVariable) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "canvass-e2e")
	if err == nil {
		defer os.RemoveAll(dir)
		binary := filepath.Join(dir, "canvass.exe")
		build := exec.Command("go", "build", "-o", binary, "../cmd/canvass")
		build.Stderr = os.Stderr
		err = errors.Join(build.Run(), os.Setenv(binaryVariable, binary))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the command:", err)
		return 1
	}
	return m.Run()
}

// binaryPath names the command under test. Go's test cache cannot see its build,
// but does see what a test looks at, so this looks at every source folder.
var binaryPath = sync.OnceValue(func() string {
	_ = filepath.WalkDir("..", func(_ string, e fs.DirEntry, err error) error {
		if err == nil && (e.Name() == ".git" || e.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
	return os.Getenv(binaryVariable)
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check returns nil.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
	}
}

// unless is an error unless ok.
func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// setting reads a number from the environment.
func setting(t *testing.T, name string, otherwise int) int {
	t.Helper()
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// sample returns a public SQL script that is kept beside the checkout, or skips the test.
func sample(t *testing.T, name string) string {
	t.Helper()
	script, err := os.ReadFile(filepath.Join("..", "..", "shared", "data", "sql", name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip(err)
	}
	must(t, err)
	return string(script)
}
