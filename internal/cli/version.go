package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

func buildVersion(linked string) string {
	if linked != "" {
		return linked
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) printVersion() error {
	facts := map[string]string{"version": a.version, "go": runtime.Version(), "platform": platform}
	return a.answer(facts, "canvass %s (%s, %s)", a.version, runtime.Version(), platform)
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments,
		RunE:  func(*cobra.Command, []string) error { return a.printVersion() },
	}
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	fromEnvironment(cmd.Flags())
	return cmd
}
