package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/cli/text"
)

const recoverWarning = `Recovery is for when a majority of voters is lost for good. It makes this node the only
member of a new cluster with the same name and data, and resubmits the pending work that
it holds. Whatever the others committed that never reached it is left behind, so choose
the survivor with the highest round. Other survivors must join again, by invitation.`

func (a *app) recoverCommand() *cobra.Command {
	var (
		dir, cluster string
		yes          bool
	)
	cmd := &cobra.Command{
		Use:               "recover",
		Short:             "Start afresh from a survivor, after a majority is lost for good",
		Long:              recoverWarning + "\n\nStop the node first.",
		Args:              arguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := os.Stat(dir); err != nil {
				return fmt.Errorf("cannot recover %s: %w; name the node's data folder with --dir", dir, withoutPath(err))
			}
			if !yes && !a.confirm(recoverWarning, "Recover the node in "+dir+"?") {
				return errors.New("nothing was changed; to recover, answer yes or pass --yes")
			}
			r, err := canvass.Recover(cmd.Context(), dir, cluster)
			if err != nil {
				return err
			}
			return a.reportRecovery(r, dir)
		},
	}
	f := cmd.Flags()
	f.StringVar(&dir, "dir", defaultDir, "the stopped node's data `FOLDER`")
	f.StringVar(&cluster, "cluster", "", "the cluster's `NAME` (default: the node's first)")
	f.BoolVar(&a.json, "json", false, "print JSON")
	fromEnvironment(f)
	// Consent does not come from the environment.
	f.BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (a *app) confirm(warning, question string) bool {
	fmt.Fprintf(a.err, "%s\n\n%s [yes/no] ", warning, text.Line(question))
	lines := bufio.NewScanner(a.in)
	if !lines.Scan() || !isTerminal(a.in) {
		fmt.Fprintln(a.err)
	}
	answer := strings.ToLower(strings.TrimSpace(lines.Text()))
	return answer == "yes" || answer == "y"
}

func (a *app) reportRecovery(r canvass.Recovery, dir string) error {
	err := a.answer(r, "Recovered %s at round %d. Resubmitted %s, and removed %s.",
		r.Cluster, r.Round, text.Count(r.Resubmitted, "pending transaction"), text.Count(len(r.Removed), "member"))
	if len(r.Removed) > 0 {
		a.note("No longer members: %s.", strings.Join(r.Removed, ", "))
	}
	a.note("Next, start this node with canvass serve --dir %s, and invite the other devices.", shellWord(dir))
	return err
}
