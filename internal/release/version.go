package release

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// commitTime is that of the last commit, or now outside a git checkout.
func commitTime(ctx context.Context, root string) time.Time {
	seconds, err := strconv.ParseInt(output(ctx, root, "git", "log", "-1", "--format=%ct"), 10, 64)
	if err != nil {
		seconds = time.Now().Unix()
	}
	return time.Unix(seconds, 0).UTC()
}

// gitVersion is the commit's tag, or else a version that rises with its time.
func gitVersion(ctx context.Context, root string, at time.Time) string {
	version := output(ctx, root, "git", "describe", "--tags", "--exact-match", "--match", "v[0-9]*")
	if version == "" {
		version = "0.0.0-" + at.Format("20060102150405")
		if hash := output(ctx, root, "git", "rev-parse", "--short", "HEAD"); hash != "" {
			version += ".g" + hash
		}
	}
	if output(ctx, root, "git", "status", "--porcelain") != "" {
		version += "+dirty"
	}
	return version
}

// cleanVersion admits only what is safe in a file's name, a linker flag and a Debian package.
func cleanVersion(version string) (string, error) {
	if !regexp.MustCompile(`^v?[0-9][0-9A-Za-z.+-]*$`).MatchString(version) {
		return "", fmt.Errorf("%q is not a version; give one like 1.2.0 or 1.2.0-rc.1", version)
	}
	return strings.TrimPrefix(version, "v"), nil
}

// debianVersion makes a pre-release sort before its release, as it does in semantic versions.
func debianVersion(version string) string { return strings.ReplaceAll(version, "-", "~") }
