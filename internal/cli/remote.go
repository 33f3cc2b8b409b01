package cli

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

const (
	defaultHTTP = "127.0.0.1:4001"
	defaultURL  = "http://" + defaultHTTP

	// answerTime bounds a request that a running node answers at once.
	answerTime = 30 * time.Second
	// defaultWait bounds the wait for an outcome while a majority is in reach.
	defaultWait = 10 * time.Second
	// leastWait gives the node time to take a request, however short the user's wait.
	leastWait = 250 * time.Millisecond
)

// remote is the node that client commands call.
type remote struct {
	url, cluster string
	options      client.Options
}

func (a *app) clientFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.remote.url, "url", defaultURL, "the node's `URL`, which may hold USER:PASSWORD@")
	flags.StringVar(&a.remote.cluster, "cluster", "", "the cluster's `NAME` (default: the node's first)")
	flags.StringVar(&a.remote.options.Token, "token", "", "a bearer `TOKEN`, for a node run with --auth")
	flags.StringVar(&a.remote.options.CAFile, "ca-file", "", "trust the certificates in this PEM `FILE`")
	flags.BoolVar(&a.json, "json", false, "print JSON, in the shapes of the HTTP API")
	fromEnvironment(flags)
}

// clients gives commands the flags that choose a node.
func (a *app) clients(commands ...*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		a.clientFlags(cmd.PersistentFlags())
	}
	return commands
}

func (r remote) connect() (*client.Client, error) {
	c, err := client.New(r.url, r.cluster, r.options)
	if err != nil {
		return nil, usage("%v", err)
	}
	return c, nil
}

// command spells another command for the same node and cluster, without credentials.
func (r remote) command(words string) string {
	line := "canvass " + words
	if c, err := client.New(r.url, "", client.Options{}); err == nil && c.URL() != defaultURL {
		line += " --url " + shellWord(c.URL())
	}
	if r.cluster != "" {
		line += " --cluster " + shellWord(r.cluster)
	}
	return line
}

// shellWord quotes s, if need be, so that advice can be pasted into a shell.
func shellWord(s string) string {
	if bare := strings.NewReplacer(":", "", "/", "").Replace(s); url.QueryEscape(bare) == bare {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// action is the body of a client command. Ctrl-C ends its context.
type action func(ctx context.Context, c *client.Client, args []string) error

// command makes a client command, whose arguments are those that use shows.
func (a *app) command(use, short string, do action) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.remote.connect()
			if err != nil {
				return err
			}
			defer c.Close()
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return do(ctx, c, args)
		},
	}
	if !strings.Contains(use, "FILE") {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

// promptly keeps a node that has hung from hanging the command too.
func promptly(do action) action {
	return func(ctx context.Context, c *client.Client, args []string) error {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		err := do(ctx, c, args)
		if err == context.DeadlineExceeded { //nolint:errorlint // A wrapped one has a message of its own.
			return wire.Errorf(err, "the node at %s did not answer within %v; see its log", c.URL(), answerTime)
		}
		return err
	}
}

// within is context.WithTimeout, where zero means no limit.
func within(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	if d == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d)
}

// endedByUser turns the Ctrl-C that ends a stream into success.
func endedByUser(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}

// completeFrom completes a command's one argument with names from the node.
func (a *app) completeFrom(names func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 || readEnvironment(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c, err := a.remote.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
		defer cancel()
		var plain []string
		for _, name := range names(ctx, c) {
			// Completion scripts evaluate what they are given.
			if shellWord(name) == name {
				plain = append(plain, name)
			}
		}
		return plain, cobra.ShellCompDirectiveNoFileComp
	}
}
