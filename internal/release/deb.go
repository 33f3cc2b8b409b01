package release

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

const (
	settingsPath = "etc/default/canvass"

	controlForm = `Package: canvass
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Depends: passwd
Section: database
Priority: optional
Description: SQLite database that a team's devices share with no server
 Any device takes transactions while cut off. They commit exactly once, in
 one order, by a majority vote that is carried from device to device.
`
)

// deb returns the name and content of a Debian package.
func (b *builder) deb(goarch string, binary []byte, manual []file) (string, []byte, error) {
	var errs []error
	packaged := func(source, name string, mode fs.FileMode) file {
		data, err := os.ReadFile(filepath.Join(b.root, "packaging", source))
		errs = append(errs, err)
		// A checkout on Windows may have changed the line ends.
		return file{name, mode, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))}
	}
	scripts, err := completions()
	payload := slices.Concat([]file{
		{"usr/bin/canvass", 0o755, binary},
		packaged("canvass.service", "usr/lib/systemd/system/canvass.service", 0o644),
		packaged("canvass.default", settingsPath, 0o600), // It may come to hold an invitation.
	}, scripts, under("usr/share/doc/canvass", manual))

	var sums []byte
	kibibytes := 0
	for _, f := range payload {
		if kibibytes += (len(f.data) + 1023) / 1024; f.name != settingsPath {
			sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), f.name)
		}
	}
	version, arch := debianVersion(b.Version), goarch
	if arch == "arm" {
		arch = "armhf"
	}
	control, controlErr := tarGz(under(".", []file{
		{"control", 0o644, fmt.Appendf(nil, controlForm, version, arch, b.Maintainer, kibibytes)},
		{"conffiles", 0o644, []byte("/" + settingsPath + "\n")},
		{"md5sums", 0o644, sums},
		packaged("deb/postinst", "postinst", 0o755),
		packaged("deb/prerm", "prerm", 0o755),
		packaged("deb/postrm", "postrm", 0o755),
	}), b.time)
	data, dataErr := tarGz(under(".", payload), b.time)
	content := ar([]file{{"debian-binary", 0o644, []byte("2.0\n")}, {"control.tar.gz", 0o644, control}, {"data.tar.gz", 0o644, data}}, b.time)
	return fmt.Sprintf("canvass_%s_%s.deb", version, arch), content, errors.Join(append(errs, err, controlErr, dataErr)...)
}

// completions needs only the command's name: the scripts ask the binary for the rest.
func completions() ([]file, error) {
	cmd := &cobra.Command{Use: "canvass"}
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(cmd.GenBashCompletionV2(&bash, true), cmd.GenZshCompletion(&zsh), cmd.GenFishCompletion(&fish, true))
	return under("usr/share", []file{
		{"bash-completion/completions/canvass", 0o644, bash.Bytes()},
		{"zsh/vendor-completions/_canvass", 0o644, zsh.Bytes()},
		{"fish/vendor_completions.d/canvass.fish", 0o644, fish.Bytes()},
	}), err
}

// ar writes the outer archive of a package, as deb(5) describes it.
func ar(files []file, at time.Time) []byte {
	out := []byte("!<arch>\n")
	for _, f := range files {
		out = fmt.Appendf(out, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", f.name, at.Unix(), 0, 0, 0o100000|uint32(f.mode), len(f.data))
		if out = append(out, f.data...); len(f.data)%2 == 1 {
			out = append(out, '\n')
		}
	}
	return out
}
