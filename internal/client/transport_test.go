package client_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/client"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func TestNoNode(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	gone.Close()
	_, err := dial(t, "http://user:hunter2@"+gone.Listener.Addr().String(), client.Options{}).Execute(t.Context(), canvass.SQL("SELECT 1"))
	is(t, err, client.ErrNoNode)
	if text := err.Error(); !strings.Contains(text, gone.URL) || !strings.Contains(text, "canvass serve") || strings.Contains(text, "hunter2") {
		t.Error(text)
	}
}

func TestAWriteIsNeverResent(t *testing.T) {
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			_, _ = io.Copy(io.Discard, r.Body)
			writes.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	c := dial(t, server.URL, client.Options{})
	check(t, c.Ready(t.Context())) // net/http is keenest to retry on a connection that it has used.
	_, err := c.Execute(t.Context(), canvass.SQL("SELECT 1"))
	is(t, err, client.ErrUnknownOutcome)
	if writes.Load() != 1 {
		t.Errorf("sent %d times", writes.Load())
	}
}

func TestALongWaitGoesOnByID(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /db/execute", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"results": [], "txn": {"id": "1-2", "state": "pending"}, "timed_out": true}`)
	})
	mux.HandleFunc("GET /txns/1-2", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"id": "1-2", "state": "committed", "results": [{"rows_affected": 3}]}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	txn, err := dial(t, server.URL, client.Options{}).Execute(t.Context(), canvass.SQL("DELETE FROM t"))
	check(t, err)
	same(t, txn.Results, []canvass.Result{{RowsAffected: 3}})
}

func TestTLSAndCredentials(t *testing.T) {
	save := func(name string, data []byte) string {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, data, 0o600))
		return path
	}
	donor := httptest.NewTLSServer(http.NotFoundHandler()) // For its certificate.
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	check(t, err)
	certFile := save("node.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))
	keyFile := save("node.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	auth, err := httpapi.LoadAuth(save("auth.json", []byte(`[{"username": "u", "password": "p@ss", "token": "t", "perms": ["read"]}]`)))
	check(t, err)
	n := apitest.One(t).Serve(t, httpapi.Options{Auth: auth}, httpapi.ListenOptions{Auth: auth, TLSCert: certFile, TLSKey: keyFile})

	status := func(url string, o client.Options) error {
		_, err := dial(t, url, o).Status(t.Context())
		return err
	}
	check(t, status(n.URL, client.Options{CAFile: certFile, Token: "t"}))
	check(t, status("https://u:p%40ss@"+n.Server.Addr(), client.Options{CAFile: certFile}))
	is(t, status(n.URL, client.Options{CAFile: certFile}), client.ErrUnauthorized)
	is(t, status(n.URL, client.Options{Token: "t"}), client.ErrNoNode)
}
