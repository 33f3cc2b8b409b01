// Package cli is the canvass command. Serve and recover use the library; every
// other command here is a client of a running node's HTTP API.
//
// Results go to standard output, and progress, advice and errors to standard
// error. Text that came from a user or another member passes through package
// text on its way to either.
package cli

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// app is one run of the command.
type app struct {
	version string
	in      io.Reader
	out     io.Writer
	err     io.Writer

	remote remote
	json   bool
	// answered is set once a JSON answer is out, so that an error adds no second one.
	answered bool
	// began is set once the command line has been accepted.
	began bool
}

// Main runs the command and returns its exit status. An empty version is taken
// from the build's own record.
func Main(version string, args []string) int {
	a := &app{version: buildVersion(version), in: os.Stdin, out: os.Stdout, err: os.Stderr}
	root := a.root()
	root.SetArgs(append([]string{}, args...))
	cmd, err := root.ExecuteC()
	return a.exit(cmd, err)
}

const overview = `Canvass is a SQLite database that a team's devices share with no server. Any device
takes transactions while cut off. They commit exactly once, in one order.

Set up three devices (each needs UDP port 4002 open to the others):

  1. On the first, start a node. Leave it running.
       canvass serve --name till-1
  2. There, in another terminal, make an invitation for two.
       canvass invite --uses 2
  3. On each of the others, start a node with the line that this printed.
       canvass serve --name till-2 --join INVITATION
       canvass serve --name till-3 --join INVITATION
  4. On any of them, write, read, and see who is in reach.
       canvass sql "CREATE TABLE stock(item TEXT PRIMARY KEY, qty CHECK(qty >= 0))"
       canvass sql "INSERT INTO stock VALUES('tea', 10)"
       canvass sql "SELECT * FROM stock"
       canvass status

To try that on one machine, give each node its own folder and ports, as in
--dir two --http 127.0.0.1:4011 --listen 127.0.0.1:4012, and reach it with
--url 127.0.0.1:4011. That goes for invite too, if the first node has another port.
Or run canvass demo.

The flags below, and those of serve, also come from CANVASS_URL, CANVASS_DIR and so on.
Exit status: 0 done, 1 rejected or failed, 2 wrong usage, 3 stored but still pending.`

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "canvass",
		Long:          overview,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	// Cobra's own flag needs a template, which stops the linker dropping unused methods.
	version := root.Flags().BoolP("version", "v", false, "print the version")
	root.Args = subcommandsOnly
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if *version {
			return a.printVersion()
		}
		return cmd.Help()
	}
	// Each client command has these flags of its own, so that serve refuses them.
	// Knowing them here lets them stand before the command's name too.
	a.clientFlags(root.Flags())

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Nodes and members:", append(
		a.clients(a.inviteCommand(), a.joinCommand(), a.statusCommand(), a.memberCommand(), a.clusterCommand()),
		a.serveCommand(), a.recoverCommand())...)
	section("Data:", a.clients(a.sqlCommand(), a.txnCommand(), a.syncCommand(), a.watchCommand(), a.lockCommand())...)
	section("Files:", a.clients(a.importCommand(), a.backupCommand(), a.carryCommand())...)
	section("Trying it out:", a.experiments()...)
	root.AddCommand(a.versionCommand())
	root.SetHelpCommand(helpCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	a.prepare(root)
	return root
}

// prepare makes every command of a tree read the environment, and tell wrong
// usage from failure.
func (a *app) prepare(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
	if !cmd.Runnable() {
		// Left alone, cobra answers an unknown subcommand with help and success.
		cmd.Args = subcommandsOnly
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return missingSubcommand(cmd) }
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := readEnvironment(cmd.Flags()); err != nil {
				return err
			}
			a.began = true
			return run(cmd, args)
		}
	}
}

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Explain a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			if topic.HasSubCommands() && len(rest) > 0 {
				return subcommandsOnly(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// interruptible returns a context that Ctrl-C or SIGTERM ends. A second signal
// has its usual effect.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
