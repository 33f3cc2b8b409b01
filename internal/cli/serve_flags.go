package cli

import (
	"errors"
	"io"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
	"github.com/canvassdb/canvass/internal/console"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

const defaultDir = "canvass-data"

type serveOptions struct {
	node   canvass.Config
	listen httpapi.ListenOptions
	api    httpapi.Options

	http, authFile      string
	peers               []string
	joinTimeout         time.Duration
	logLevel, logFormat string
}

func (o *serveOptions) flags(cmd *cobra.Command) {
	o.node.Dir, o.logLevel, o.logFormat = defaultDir, "info", "text"
	f := cmd.Flags()
	f.SortFlags = false
	checkedFlag(cmd, &o.node.Dir, "dir", parseNonEmpty, "the data `FOLDER`")
	f.StringVar(&o.node.Name, "name", "", "this node's `NAME`, fixed at its first start (default: made from the host name)")
	// An empty --join, as from a failed $(canvass invite), must not found a cluster instead.
	checkedFlag(cmd, &o.node.Join, "join", parseInvitation, "join the cluster that gave this `INVITATION`")
	checkedFlag(cmd, &o.joinTimeout, "join-timeout", wire.ParseDuration, "give up joining after `DURATION` (default: after 30s without progress)")
	f.StringVar(&o.http, "http", defaultHTTP, "serve the API and the console on `HOST:PORT`; beyond loopback it needs --auth")
	f.StringVar(&o.node.Listen, "listen", ":4002", "link with other members on this UDP `HOST:PORT`")
	f.StringSliceVar(&o.node.Advertise, "advertise", nil, "tell others to dial `HOST:PORT`, as behind a port forward (repeatable)")
	f.StringSliceVar(&o.peers, "peer", nil, "try a member at an address, as `NAME=HOST:PORT` (repeatable)")
	f.BoolVar(&o.node.NoDiscovery, "no-discovery", false, "neither announce nor look for members on the local network")
	checkedFlag(cmd, &o.node.Rank, "rank", between(0, math.MaxInt32), "stand for light server with rank `N`; higher wins")
	checkedFlag(cmd, &o.node.HistoryBytes, "history-size", parseSize,
		"keep up to `SIZE` of history for absent members, in each cluster (default "+text.Bytes(canvass.DefaultHistoryBytes)+")")
	f.BoolVar(&o.api.QueueWrites, "queue-writes", false, "treat every HTTP write as ?queue&wait, for clients that cannot say so")
	f.StringVar(&o.authFile, "auth", "", "demand the credentials in this JSON `FILE`")
	f.StringVar(&o.listen.TLSCert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	f.StringVar(&o.listen.TLSKey, "tls-key", "", "the PEM `FILE` of that certificate's key")
	f.StringSliceVar(&o.api.AllowOrigins, "allow-origin", nil, "let the web pages of `ORIGIN` call the API (repeatable)")
	f.StringSliceVar(&o.api.Hosts, "allow-host", nil, "accept requests addressed to the host `NAME` (repeatable)")
	choiceFlag(cmd, &o.logLevel, "log-level", "the least `LEVEL` to log", "debug", "info", "warn", "error")
	choiceFlag(cmd, &o.logFormat, "log-format", "the log's `FORMAT`", "text", "json")
	fromEnvironment(f)
}

// complete checks the flags and fills in what follows from them.
func (o *serveOptions) complete(log io.Writer, version string) error {
	if err := o.checkAddresses(); err != nil {
		return err
	}
	if o.node.HistoryBytes > canvass.MaxHistoryBytes {
		return usage("--history-size is at most %s, since history is kept in memory", text.Bytes(canvass.MaxHistoryBytes))
	}
	if (o.listen.TLSCert == "") != (o.listen.TLSKey == "") {
		return usage("TLS needs both --tls-cert and --tls-key")
	}
	// A handler needs its node only once it is asked something.
	if _, err := httpapi.New(nil, o.api); err != nil {
		return usage("--allow-origin: %v", err)
	}
	if o.authFile != "" {
		auth, err := httpapi.LoadAuth(o.authFile)
		if err != nil {
			return err
		}
		o.listen.Auth, o.api.Auth = auth, auth
	}
	logger := o.logger(log)
	o.node.Logger, o.listen.Logger, o.api.Logger = logger, logger, logger
	o.api.Version, o.api.Console = version, console.Handler()
	return nil
}

func (o *serveOptions) checkAddresses() error {
	errs := []error{checkAddress("http", o.http, false), checkAddress("listen", o.node.Listen, false)}
	for _, addr := range o.node.Advertise {
		errs = append(errs, checkAddress("advertise", addr, true))
	}
	o.node.Peers = map[string]string{}
	for _, peer := range o.peers {
		name, addr, ok := strings.Cut(peer, "=")
		if !ok || name == "" {
			return usage("--peer %q must be NAME=HOST:PORT, as in till-2=192.168.1.7:4002", peer)
		}
		if earlier, ok := o.node.Peers[name]; ok && earlier != addr {
			return usage("--peer gives %s two addresses; keep one", name)
		}
		o.node.Peers[name] = addr
		errs = append(errs, checkAddress("peer", addr, true))
	}
	return errors.Join(errs...)
}

// checkAddress allows port 0 and an empty host only in an address to listen on.
func checkAddress(flag, addr string, dialled bool) error {
	host, portText, err := net.SplitHostPort(addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || dialled && (host == "" || port == 0) {
		return usage("--%s: %q is not HOST:PORT", flag, addr)
	}
	return nil
}

func (o *serveOptions) logger(w io.Writer) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(o.logLevel)) // The flag takes only slog's own words.
	options := &slog.HandlerOptions{Level: level}
	if o.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(jsonLog{w}, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// jsonLog escapes what slog's JSON handler, unlike its text handler, leaves bare.
type jsonLog struct{ w io.Writer }

func (l jsonLog) Write(record []byte) (int, error) {
	_, err := l.w.Write(text.JSON(record))
	return len(record), err
}

// parseInvitation forgives the spaces and line breaks that pasting adds.
func parseInvitation(s string) (string, error) {
	return parseNonEmpty(strings.Join(strings.Fields(s), ""))
}

func parseSize(s string) (int64, error) {
	number := strings.TrimRightFunc(s, unicode.IsLetter)
	unit := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[strings.ToLower(s[len(number):])]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if size := n * unit; err == nil && size >= 1 && size < 1<<60 {
		return int64(size), nil
	}
	return 0, errors.New("use a size such as 512KiB, 64MiB or 1GB")
}
