package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	anyPort = "127.0.0.1:0"
	// patience bounds a wait for something that should take a moment.
	patience = time.Minute
)

// process is a server that this program started.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// command prepares a child that cannot outlive this process, and that takes no
// settings, such as an address or a weaker durability, from the environment.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "CANVASS_") || strings.HasPrefix(v, "ETCD_")
	})
	return cmd
}

func startProcess(cmd *exec.Cmd, log string) (*process, error) {
	out, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Most are killed.
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// end signals the process and waits for it to go.
func (p *process) end(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // It may have gone already.
	<-p.exited
}

// lastWords is the end of the process's log.
func (p *process) lastWords() string {
	log, _ := os.ReadFile(p.log)
	return string(log[max(len(log)-1500, 0):])
}

// awaitURL waits for the line in which a server gives its HTTP address.
func (p *process) awaitURL(ctx context.Context) (string, error) {
	line := regexp.MustCompile(`(?m)^ *HTTP +(http://\S+)\n`)
	for deadline := time.Now().Add(patience); p.alive() && time.Now().Before(deadline); {
		log, err := os.ReadFile(p.log)
		if m := line.FindSubmatch(log); m != nil {
			return string(m[1]), nil
		}
		if err := errors.Join(err, sleep(ctx, time.Millisecond)); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("a server did not start:\n%s", p.lastWords())
}

// freeAddrs finds loopback addresses for servers that must be told theirs in advance.
func freeAddrs(n int) ([]string, error) {
	var addrs []string
	for range n {
		l, err := net.Listen("tcp", anyPort)
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// eventually repeats try until it succeeds, and gives its last error after limit.
func eventually(ctx context.Context, limit time.Duration, try func() error) error {
	began := time.Now()
	for {
		err := try()
		if err == nil || time.Since(began) > limit {
			return err
		}
		// A pause in step with the wait so far keeps a timed wait within 2%.
		if sleep(ctx, time.Millisecond+time.Since(began)/50) != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}
