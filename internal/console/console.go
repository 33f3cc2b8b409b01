// Package console is the web page that a node serves at /console/.
//
// It is plain ES modules under web/, with no build step. The files hold no data:
// the page reads everything from the HTTP API, with the visitor's credentials.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

// ExtensionPath is a module that the page loads at its start. A node's own is
// empty; a server that answers it otherwise can add views.
const ExtensionPath = "/console/extension.js"

// policy lets the page run its own files and talk to its own node, and nothing
// else. Trusted Types make the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed web
var web embed.FS

// Handler serves the console. It expects the full path, /console/ included.
func Handler() http.Handler { return Files("/console/", web) }

// Files serves the folder "web" of files at prefix, under the console's policy.
func Files(prefix string, files fs.FS) http.Handler {
	// Not package mime's, which the system can override with types that browsers refuse to run.
	types := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, prefix)
		if name == "" {
			name = "index.html"
		}
		content, err := fs.ReadFile(files, "web/"+name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		h := w.Header()
		h.Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-cache")
		_, _ = w.Write(content)
	})
}
