package archtest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	internal = "github.com/canvassdb/canvass/internal/"
	core     = "lane hvu roster bully replica"
	// harmless is the packages that may be used whole.
	harmless = `bytes cmp container/heap crypto/sha256 encoding/binary encoding/hex errors iter maps
		math math/bits slices sort strconv strings unicode unicode/utf8`
)

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// allowed says what may be used of a package: all of it, or only some names.
// It lists what is known to be pure, so anything new has to be looked at.
func allowed(pkg string) (whole bool, names string) {
	switch pkg {
	case "fmt":
		return false, "Errorf Sprint Sprintf Appendf Fprintf Stringer"
	case "time":
		return false, "Duration Nanosecond Microsecond Millisecond Second Minute Hour UnixMilli RFC3339"
	case "math/rand/v2":
		return false, "Rand"
	case "crypto/ed25519":
		return false, "PublicKey PrivateKey PublicKeySize SignatureSize Sign Verify"
	}
	name, ours := strings.CutPrefix(pkg, internal)
	return listed(harmless, pkg) || ours && listed(core+" pb", name), ""
}

// impurities lists what a file does that the core may not. source is as for parser.ParseFile.
func impurities(t *testing.T, filename string, source any) (found []string) {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, filename, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	report := func(n ast.Node, what string) {
		found = append(found, fmt.Sprintf("%s: %s", positions.Position(n.Pos()), what))
	}
	limited := map[string]string{}
	for _, spec := range file.Imports {
		pkg, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(strings.TrimSuffix(pkg, "/v2"))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		switch whole, names := allowed(pkg); {
		case whole:
		case names == "" || name == ".":
			report(spec, "imports "+pkg)
		default:
			limited[name] = names
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.GoStmt:
			report(n, "starts a goroutine")
		case *ast.ChanType, *ast.SelectStmt:
			report(n, "uses a channel")
		case *ast.SelectorExpr:
			if pkg, ok := n.X.(*ast.Ident); ok && limited[pkg.Name] != "" && !listed(limited[pkg.Name], n.Sel.Name) {
				report(n, "uses "+pkg.Name+"."+n.Sel.Name)
			}
		}
		return true
	})
	return found
}

func TestCoreIsPure(t *testing.T) {
	for pkg := range strings.FieldsSeq(core) {
		files, err := filepath.Glob(filepath.Join("..", pkg, "*.go"))
		files = slices.DeleteFunc(files, func(f string) bool { return strings.HasSuffix(f, "_test.go") })
		if err != nil || len(files) == 0 {
			t.Fatalf("no source for %s: %v", pkg, err)
		}
		for _, file := range files {
			for _, impurity := range impurities(t, file, nil) {
				t.Error(impurity)
			}
		}
	}
}

func TestImpuritiesAreFound(t *testing.T) {
	for _, source := range []string{
		`func f() { go f() }`,
		`var c chan int`,
		`import "time"; var t = time.Now()`,
		`import clock "time"; var sleep = clock.Sleep`,
		`import . "time"`,
		`import "math/rand/v2"; var n = rand.IntN(2)`,
		`import "crypto/rand"`,
		`import "crypto/ed25519"; var _, _, _ = ed25519.GenerateKey(nil)`,
		`import "fmt"; var _, _ = fmt.Println()`,
		`import "os"`,
		`import "net"`,
		`import "` + internal + `journal"`,
	} {
		if found := impurities(t, "p.go", "package p; "+source); len(found) != 1 {
			t.Errorf("%s: found %q", source, found)
		}
	}
}
