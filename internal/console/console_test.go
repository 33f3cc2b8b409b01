package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/console"
)

func TestFiles(t *testing.T) {
	for path, wantType := range map[string]string{
		"/console/":              "text/html",
		"/console/main.js":       "text/javascript",
		console.ExtensionPath:    "text/javascript",
		"/console/css/base.css":  "text/css",
		"/console/icon.svg":      "image/svg+xml",
		"/console/views":         "",
		"/console/missing.js":    "",
		"/console/../console.go": "",
	} {
		w := httptest.NewRecorder()
		console.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		h := w.Header()
		if wantType == "" {
			if w.Code != http.StatusNotFound {
				t.Errorf("%s gave %d, not 404", path, w.Code)
			}
		} else if w.Code != http.StatusOK || !strings.HasPrefix(h.Get("Content-Type"), wantType) ||
			!strings.HasPrefix(h.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s gave %d with %v", path, w.Code, h)
		}
	}
}
