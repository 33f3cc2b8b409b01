package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

// readmeBlocks returns the README's shell blocks, apart from any that run benchmarks.
func readmeBlocks(t *testing.T) (quickStart, byHand string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "README.md"))
	must(t, err)
	text := regexp.MustCompile(`(?s)\r|\n## Speed.*?\n## `).ReplaceAllString(string(page), "")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1)
	if len(blocks) != 2 {
		t.Fatalf("the README has %d shell blocks, and two are tested", len(blocks))
	}
	return blocks[0][1], blocks[1][1]
}

func mustShow(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
	}
}

func TestReadmeDemo(t *testing.T) {
	block, _ := readmeBlocks(t)
	// The block's other command is the one that runs this test.
	found := regexp.MustCompile(`^go run \./cmd/canvass ([^#\n]+).*\ngo test \./\.\.\.\n$`).FindStringSubmatch(block)
	if found == nil {
		t.Fatalf("the README starts with commands that are not tested:\n%s", block)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binaryPath(), append(strings.Fields(found[1]), "--once")...)
	cmd.Env = plainEnvironment()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	mustShow(t, string(output), `^10 sales committed and 5 rejected`, `^All five copies agree`)
}

func TestReadmeThreeNodesByHand(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are for a Unix shell")
	}
	_, block := readmeBlocks(t)
	block, moved := onFreePorts(t, block)
	script, waits := withoutSleeps(block)
	sh := startShell(t, script, "CANVASS_URL=http://"+moved["127.0.0.1:4001"])
	for _, addrs := range waits {
		for _, addr := range addrs {
			eventually(t, addr+" to be ready", func() error {
				if sh.exited() {
					t.Fatalf("the commands ended early:\n%s", sh.output())
				}
				return askReady(t.Context(), addr)
			})
		}
		_, err := io.WriteString(sh.input, "\n")
		must(t, err)
	}
	eventually(t, "the commands to end", func() error { return unless(sh.exited(), "they have printed:\n%s", sh.output()) })
	if !sh.ProcessState.Success() {
		t.Fatalf("%v:\n%s", sh.ProcessState, sh.output())
	}
	mustShow(t, sh.output(), `^cider +9$`, `^till-1 in main: a majority is in reach`,
		`^till-1 .* this node `, `^till-2 .* in reach `, `^till-3 .* in reach `)
}

// onFreePorts replaces each loopback address in a script with a free one, and returns that map too.
func onFreePorts(t *testing.T, script string) (string, map[string]string) {
	t.Helper()
	host, moved := loopback(), map[string]string{}
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	for _, addr := range address.FindAllString(script, -1) {
		// All are held until the end, so that no two are the same.
		listener, err := net.Listen("tcp", host+":0")
		must(t, err)
		defer listener.Close()
		moved[addr] = listener.Addr().String()
	}
	return address.ReplaceAllStringFunc(script, func(addr string) string { return moved[addr] }), moved
}

// withoutSleeps makes a script read a line in place of each sleep, and stop its
// background commands when it ends. For each sleep it returns the HTTP
// addresses of the nodes started so far.
func withoutSleeps(block string) (script string, waits [][]string) {
	script = "trap 'kill $started; wait' EXIT\ntrap 'exit 1' INT\n"
	background := regexp.MustCompile(`--http (\S+).*&\n`)
	var started []string
	for line := range strings.Lines(block) {
		if found := background.FindStringSubmatch(line); found != nil {
			started = append(started, found[1])
			line += `started="$started $!"` + "\n"
		} else if strings.HasPrefix(line, "sleep ") {
			waits, line = append(waits, started), "read ready\n"
		}
		script += line
	}
	return script, waits
}

func askReady(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return err
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	return unless(answer.StatusCode == http.StatusOK, "/readyz says %s", answer.Status)
}

// shell runs a script in an empty folder, with the command on its PATH, until a line fails.
type shell struct {
	process
	input io.WriteCloser
}

func startShell(t *testing.T, script string, env ...string) *shell {
	t.Helper()
	bin := t.TempDir()
	binary, err := filepath.Abs(binaryPath())
	must(t, err)
	must(t, os.Symlink(binary, filepath.Join(bin, "canvass")))
	out, err := os.OpenFile(filepath.Join(bin, "output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer out.Close()

	sh := &shell{process: process{exec.Command("sh", "-ec", script), out.Name(), make(chan struct{})}}
	sh.Dir, sh.Stdout, sh.Stderr = t.TempDir(), out, out
	sh.Env = append(append(plainEnvironment(), env...), fmt.Sprintf("PATH=%s:%s", bin, os.Getenv("PATH")))
	sh.input, err = sh.StdinPipe()
	must(t, err)
	must(t, sh.Start())
	go func() {
		_ = sh.Wait()
		close(sh.done)
	}()
	t.Cleanup(func() {
		_ = sh.Process.Signal(os.Interrupt)
		<-sh.done
	})
	return sh
}

func (sh *shell) output() string {
	output, _ := os.ReadFile(sh.banner)
	return string(output)
}
