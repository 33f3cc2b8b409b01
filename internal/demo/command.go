// Package demo is `canvass demo`: five real nodes on loopback that play a story
// on the terminal (story.go), then serve the console with controls for their
// links and power (server.go, scenes.go).
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass/internal/httpapi"
)

// Command returns `canvass demo`.
func Command() *cobra.Command {
	var once bool
	var addr string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch five devices commit with never more than two in touch",
		Long: `Starts five real nodes on loopback, in a temporary folder. Cut off from each other,
they sell more than they have, then meet two at a time until every sale is decided.

The demo then serves the console until Ctrl-C. There you can cut links, switch
devices off, and give one gate to two flights. Nothing is left behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			// Left to its default, a closed pipe would end the process before it cleans up.
			signal.Ignore(syscall.SIGPIPE)
			if once {
				return run(ctx, cmd.OutOrStdout(), nil)
			}
			server, err := httpapi.Listen(addr, httpapi.ListenOptions{})
			if err != nil {
				return fmt.Errorf("the demo serves its console on a free loopback port: %w", err)
			}
			defer server.Shutdown(context.Background()) //nolint:errcheck // It fails only if its context ends.
			return run(ctx, cmd.OutOrStdout(), server)
		},
	}
	cmd.Flags().BoolVar(&once, "once", false, "exit after the story, with status 1 if the copies disagree")
	cmd.Flags().StringVar(&addr, "http", "127.0.0.1:4001", "loopback `HOST:PORT` of the console")
	return cmd
}

// run plays the story and then, given a server, serves the console until ctx ends.
func run(ctx context.Context, out io.Writer, server *httpapi.Server) (err error) {
	w, err := newWorld()
	if err != nil {
		return err
	}
	defer func() {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted before the story ended")
		}
		err = errors.Join(err, w.close())
	}()
	if err := w.found(ctx); err != nil {
		return err
	}
	if err := tell(ctx, w, out); err != nil || server == nil {
		return err
	}
	if err := w.openRamp(ctx); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(newSite(w)) }()
	fmt.Fprintf(out, "\nThe five are back in touch. Now cut the links yourself:\n\n  %s/console/\n\nCtrl-C ends the demo and deletes its data.\n", server.URL())
	select {
	case <-ctx.Done():
		return errors.Join(server.Shutdown(context.Background()), <-served)
	case err := <-served:
		return err
	}
}
