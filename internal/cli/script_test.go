package cli

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain lets the scripts run this test binary as canvass.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"canvass": func() { os.Exit(Main("1.2.3", os.Args[1:])) }})
}

// TestScripts runs testdata/*.txtar, in which nodes are real processes on loopback.
func TestScripts(t *testing.T) {
	samples, err := filepath.Abs("../../../shared/data/sql")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("SAMPLES", samples)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			// No script may reach the default addresses.
			env.Setenv("CANVASS_HTTP", "127.0.0.1:0")
			env.Setenv("CANVASS_LISTEN", "127.0.0.1:0")
			env.Setenv("CANVASS_URL", "127.0.0.1:0")
			env.Values[nodesKey{}] = map[string]*process{}
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "samples" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			_, err := os.Stat(samples)
			return err == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start": startNode, "term": signalNode(syscall.SIGTERM), "crash": signalNode(syscall.SIGKILL),
			"exits": exits, "until": until, "capture": capture, "private": private, "awaitfile": awaitFile, "certificate": certificate,
		},
	})
}

// testPatience is how long a condition may take on a loaded machine.
const testPatience = time.Minute

type nodesKey struct{}

type process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

func poll(ts *testscript.TestScript, what string, ok func() bool) {
	for deadline := time.Now().Add(testPatience); !ok(); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

// startNode is "start NAME [FLAG...]". It sets $NAME to the node's URL, $NAME_http and
// $NAME_udp to its addresses, and keeps its output in NAME.out and NAME.log.
func startNode(ts *testscript.TestScript, _ bool, args []string) {
	name := args[0]
	cmd := exec.Command("canvass", append([]string{"serve", "--name", name, "--dir", name, "--http", "127.0.0.1:0", "--listen", "127.0.0.1:0"}, args[1:]...)...)
	out, err := os.Create(ts.MkAbs(name + ".out"))
	ts.Check(err)
	defer out.Close()
	log, err := os.Create(ts.MkAbs(name + ".log"))
	ts.Check(err)
	defer log.Close()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), []string{"GORACE=atexit_sleep_ms=0"}, out, log
	ts.Check(cmd.Start())
	p := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	ts.Value(nodesKey{}).(map[string]*process)[name] = p
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		<-p.done
	})
	greeting := regexp.MustCompile(`Links +(\S+) \(UDP\)\n +HTTP +(\S+)\n`)
	poll(ts, name+" to start", func() bool {
		select {
		case <-p.done:
			ts.Fatalf("%s ended: %s", name, ts.ReadFile(name+".log"))
		default:
		}
		m := greeting.FindStringSubmatch(ts.ReadFile(name + ".out"))
		if m != nil {
			ts.Setenv(name+"_udp", m[1])
			ts.Setenv(name, m[2])
			ts.Setenv(name+"_http", strings.TrimPrefix(m[2], "http://"))
		}
		return m != nil
	})
}

// signalNode makes "term NAME...", which expects a clean exit, and "crash NAME...".
func signalNode(signal syscall.Signal) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, names []string) {
		for _, name := range names {
			p := ts.Value(nodesKey{}).(map[string]*process)[name]
			if err := p.cmd.Process.Signal(signal); err != nil {
				ts.Check(p.cmd.Process.Kill()) // Windows has no SIGTERM.
				<-p.done
				continue
			}
			if <-p.done; signal == syscall.SIGTERM && !p.cmd.ProcessState.Success() {
				ts.Fatalf("%s: %v: %s", name, p.cmd.ProcessState, ts.ReadFile(name+".log"))
			}
		}
	}
}

// exits is "exits STATUS COMMAND...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// until is "until PATTERN COMMAND...". It repeats the command until its output matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	poll(ts, args[0], func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// awaitFile is "awaitfile FILE PATTERN".
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[1])
	poll(ts, args[1], func() bool {
		data, _ := os.ReadFile(ts.MkAbs(args[0]))
		return pattern.Match(data)
	})
}

// capture is "capture VARIABLE [PATTERN]". It keeps the last output, or the pattern's group in it.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		m := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(value)
		if m == nil {
			ts.Fatalf("no match for %s", args[1])
		}
		value = m[1]
	}
	ts.Setenv(args[0], value)
}

// private is "private FILE...".
func private(ts *testscript.TestScript, _ bool, names []string) {
	for _, name := range names {
		info, err := os.Stat(ts.MkAbs(name))
		if ts.Check(err); info.Mode()&0o077 != 0 {
			ts.Fatalf("%s has mode %v", name, info.Mode())
		}
	}
}

// certificate writes node.crt and node.key, for 127.0.0.1.
func certificate(ts *testscript.TestScript, _ bool, _ []string) {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	ts.Check(err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("node.crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("node.key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
}
