package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

const environmentNote = "environment"

// fromEnvironment lets each flag now in the set come from its CANVASS_ variable.
func fromEnvironment(flags *pflag.FlagSet) {
	flags.VisitAll(flagFromEnvironment)
}

func flagFromEnvironment(f *pflag.Flag) {
	f.Annotations = map[string][]string{environmentNote: {"CANVASS_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))}}
}

// readEnvironment sets the flags that the command line left out. An empty
// variable counts as unset.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(f *pflag.Flag) {
		for _, name := range f.Annotations[environmentNote] {
			if value := os.Getenv(name); value != "" && !f.Changed {
				if err := f.Value.Set(value); err != nil {
					errs = append(errs, usage("%s=%s is not a valid --%s: %v", name, value, f.Name, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}

// checked is a flag whose value is refused as it is parsed.
type checked[T comparable] struct {
	to    *T
	parse func(string) (T, error)
}

func (c checked[T]) Type() string { return "value" }

// String hides a zero default from the help.
func (c checked[T]) String() string {
	var zero T
	if *c.to == zero {
		return ""
	}
	return fmt.Sprint(*c.to)
}

func (c checked[T]) Set(s string) (err error) {
	*c.to, err = c.parse(s)
	return err
}

func checkedFlag[T comparable](cmd *cobra.Command, to *T, name string, parse func(string) (T, error), help string) {
	cmd.Flags().Var(checked[T]{to, parse}, name, help)
}

// choiceFlag adds a flag that takes one of some words, which the shell completes.
func choiceFlag[T ~string](cmd *cobra.Command, to *T, name, help string, words ...string) {
	checkedFlag(cmd, to, name, func(s string) (T, error) {
		if s = strings.ToLower(s); !slices.Contains(words, s) {
			return "", fmt.Errorf("use %s", orList(words))
		}
		return T(s), nil
	}, help+": "+orList(words))
	completeFlag(cmd, name, words...)
}

func completeFlag(cmd *cobra.Command, name string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func orList(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func levelFlag(cmd *cobra.Command, to *canvass.Level) {
	checkedFlag(cmd, to, "level", wire.ParseLevel, "the `LEVEL` of a read: none (committed here; the default), tentative (with pending work) or linearizable")
	completeFlag(cmd, "level", "none", "tentative", "linearizable")
}

func priorityFlag(cmd *cobra.Command, to *int) {
	checkedFlag(cmd, to, "priority", between(0, canvass.MaxPriority), "go before concurrent work of a priority below `N`, from 0 to 9")
}

// waitFlag adds --wait, which also answers to --timeout, its name over HTTP.
func waitFlag(cmd *cobra.Command, to *time.Duration, help string) {
	checkedFlag(cmd, to, "wait", wire.ParseDuration, help)
	cmd.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "timeout" {
			return "wait"
		}
		return pflag.NormalizedName(name)
	})
}

func between(least, most int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

// The library reads a zero or empty option as no guard at all, so a flag that
// was given, perhaps from an unset shell variable, must not end up as one.

func parseLifetime(s string) (time.Duration, error) {
	d, err := wire.ParseDuration(s)
	if err == nil && d == 0 {
		err = errors.New("it must be longer than zero")
	}
	return d, err
}

func parseNonEmpty(s string) (string, error) {
	if s == "" {
		return "", errors.New("it must not be empty")
	}
	return s, nil
}

func parseToken(s string) (uint64, error) {
	token, err := strconv.ParseUint(s, 10, 64)
	if err != nil || token == 0 {
		return 0, errors.New("a token is the number that lock acquire printed")
	}
	return token, nil
}

// arguments accepts what a command's Use line shows: NAME is required, [NAME]
// optional, and NAME... may be repeated.
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	for i, name := range names {
		switch {
		case strings.HasPrefix(name, "["):
		case i >= len(args):
			return usage("%s needs %s", cmd.CommandPath(), strings.TrimSuffix(name, "..."))
		case args[i] == "":
			return usage("%s is empty", strings.TrimSuffix(name, "..."))
		case strings.HasSuffix(name, "..."):
			return nil
		}
	}
	switch {
	case len(args) <= len(names):
		return nil
	case len(names) == 0:
		return usage("%s takes only flags, not %.20q", cmd.CommandPath(), args[0])
	default:
		return usage("%s takes one %s; put it in quotes if it has spaces", cmd.CommandPath(), strings.Trim(names[0], "[]"))
	}
}

func subcommandsOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usage("%s has no command %.20q; did you mean %s?", cmd.CommandPath(), args[0], orList(near))
	}
	return usage("%s has no command %.20q", cmd.CommandPath(), args[0])
}

func missingSubcommand(cmd *cobra.Command) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return usage("%s needs a command: %s", cmd.CommandPath(), orList(names))
}

// group makes a command that only holds others.
func group(name, short, long string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Long: long}
	cmd.AddCommand(commands...)
	return cmd
}
