// Release builds the archives, Debian packages and checksums of a release. Run
// it from a checkout with "go run ./cmd/release". It needs only Go.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/canvassdb/canvass/internal/release"
)

func main() {
	o := release.Options{Log: os.Stderr}
	flag.StringVar(&o.Version, "version", "", "the release's `version`, such as 1.2.0 (default: from git)")
	flag.StringVar(&o.Out, "out", "", "the `folder` to write to (default: dist in the checkout)")
	flag.StringVar(&o.Maintainer, "maintainer", "", "the Debian packages' maintainer, as `\"NAME <ADDRESS>\"`")
	targets := flag.String("targets", strings.Join(release.Targets(), ","), "the platforms to build for, as a `list` of OS/ARCH")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	o.Targets = strings.Split(*targets, ",")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	files, err := release.Build(ctx, o)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
	fmt.Println(strings.Join(files, "\n"))
}
