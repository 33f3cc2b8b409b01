//go:build netns && linux

package discovery

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/canvassdb/canvass/internal/mesh"
	"github.com/canvassdb/canvass/internal/testnet"
)

const nodeVariable = "CANVASS_DISCOVERY_TEST_NODE"

func TestMain(m *testing.M) {
	if name := os.Getenv(nodeVariable); name == "" {
		m.Run()
	} else if err := runNode(name); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type printer struct{}

func (printer) LinkUp(l *mesh.Link)                { l.Trust(); fmt.Println("linked", l.Remote()) }
func (printer) LinkDown(l *mesh.Link)              { fmt.Println("lost", l.Remote()) }
func (printer) Frame(*mesh.Link, []byte)           {}
func (printer) Stream(_ *mesh.Link, s mesh.Stream) { _ = s.Close() }

// runNode links with the last peer that it heard, and browses for each line of input.
func runNode(name string) error {
	key := ed25519.NewKeyFromSeed(fmt.Appendf(nil, "%32s", name))
	m, err := mesh.Listen(mesh.Config{Key: key, Listen: ":0", Handler: printer{}})
	if err != nil {
		return err
	}
	m.Start()
	s, err := Start(Config{
		Key: [32]byte(key.Public().(ed25519.PublicKey)), Name: name, Port: int(m.Addr().Port()),
		Found: func(p Peer) { m.Keep(map[mesh.Key][]string{p.Key: p.Addrs}) },
	})
	if err != nil {
		return err
	}
	s.Announce([]Cluster{{Name: "shop-of-" + name, Members: 3}})
	s.Seek(true)
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		peers, err := s.Browse(context.Background())
		fmt.Println("browsed", len(peers), peers, err, "from", m.Addrs())
	}
	_, _ = s.Close(), m.Close()
	return goleak.Find()
}

type process struct {
	t     *testing.T
	input io.Writer
	said  *os.File
	lines *bufio.Scanner
	kill  func()
}

func launch(t *testing.T, h *testnet.Host, name string) *process {
	t.Helper()
	self, _ := os.Executable()
	cmd := h.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), nodeVariable+"="+name), os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	killed := false
	t.Cleanup(func() {
		_ = in.Close()
		if err := cmd.Wait(); err != nil && !killed {
			t.Errorf("%s: %v", name, err)
		}
	})
	return &process{t: t, input: in, said: out.(*os.File), lines: bufio.NewScanner(out), kill: func() { killed = cmd.Process.Kill() == nil }}
}

func (p *process) await(start string) string {
	p.t.Helper()
	began := time.Now()
	_ = p.said.SetReadDeadline(began.Add(30 * time.Second))
	for p.lines.Scan() {
		if strings.HasPrefix(p.lines.Text(), start) {
			p.t.Logf("%q after %v", start, time.Since(began).Round(time.Millisecond))
			return p.lines.Text()
		}
	}
	p.t.Fatalf("no line %q: %v", start, p.lines.Err())
	return ""
}

func (p *process) browse(want ...string) {
	p.t.Helper()
	fmt.Fprintln(p.input)
	got := p.await("browsed")
	for _, w := range want {
		if !strings.Contains(got, w) {
			p.t.Errorf("no %q in %q", w, got)
		}
	}
}

func TestEveryoneRestartsOnANewAddress(t *testing.T) {
	t.Parallel()
	lan := testnet.New(t)
	one, two := lan.Host("10.0.0.1"), lan.Host("10.0.0.2")
	a, b := launch(t, one, "a"), launch(t, two, "b")
	a.await("linked 10.0.0.2:")
	a.browse("browsed 1", "shop-of-b 3", "[10.0.0.2:", "from [10.0.0.1:")
	a.kill()
	b.await("lost")
	b.kill()
	one.SetAddr("10.7.0.11")
	two.SetAddr("10.7.0.12")
	a, _ = launch(t, one, "a"), launch(t, two, "b")
	a.await("linked 10.7.0.12:")
}

func TestNetworkComesAndChanges(t *testing.T) {
	t.Parallel()
	lan := testnet.New(t)
	one, two := lan.Host(""), lan.Host("10.0.0.2")
	a, b := launch(t, one, "a"), launch(t, two, "b")
	a.browse(ErrNoNetwork.Error(), "from [127.0.0.1:")
	one.SetAddr("10.0.0.1")
	b.await("linked 10.0.0.1:")
	one.SetAddr("10.7.0.11")
	two.SetAddr("10.7.0.12")
	b.await("linked 10.7.0.11:")
	one.Down()
	b.await("lost")
	one.SetAddr("10.7.0.21")
	b.await("linked 10.7.0.21:")
}

func TestPartitionHealsUnderLoss(t *testing.T) {
	t.Parallel()
	lan := testnet.New(t)
	one, two := lan.Host("10.0.0.1"), lan.Host("10.0.0.2")
	lan.Partition([]*testnet.Host{one}, []*testnet.Host{two})
	a, _ := launch(t, one, "a"), launch(t, two, "b")
	a.browse("browsed 0")
	lan.Loss(100)
	lan.Heal()
	a.browse("browsed 0")
	lan.Loss(30)
	a.await("linked")
}

func TestIPv6Only(t *testing.T) {
	t.Parallel()
	lan := testnet.New(t)
	a, _ := launch(t, lan.Host("fd00::1"), "a"), launch(t, lan.Host("fd00::2"), "b")
	a.await("linked [fd00::2]:")
}

func TestTwoNodesOnOneMachine(t *testing.T) {
	t.Parallel()
	host := testnet.New(t).Host("10.0.0.1")
	a, _ := launch(t, host, "a"), launch(t, host, "b")
	a.await("linked")
}
