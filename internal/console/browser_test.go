//go:build browser

package console_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/canvassdb/canvass"
	"github.com/canvassdb/canvass/internal/console"
	"github.com/canvassdb/canvass/internal/console/browsertest"
	"github.com/canvassdb/canvass/internal/httpapi"
	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func open(t *testing.T, n *apitest.Node, auth *httpapi.Auth) *browsertest.Page {
	n = n.Serve(t, httpapi.Options{Console: console.Handler(), Auth: auth}, httpapi.ListenOptions{Auth: auth})
	return browsertest.Open(t, n.URL+"/console/")
}

func TestBrowserNewNode(t *testing.T) {
	n := apitest.One(t)
	p := open(t, n, nil)
	p.See(".banner", "Nothing is pending")
	p.Tour("empty")
	if tabs := p.Eval("document.querySelector('nav').textContent"); tabs != "ClusterRoundTransactionsSQLLocksInviteCarryCharts" {
		t.Errorf("a plain node has the tabs %q", tabs)
	}

	p.RunSQL("SELECT 9007199254740993, -9223372036854775808, 1.0, x'00ff', NULL, '007 \"1.0\"'")
	p.See(".grid tbody tr", `9007199254740993-92233720368547758081.0x'00ff'NULL007 "1.0"`)
	p.RunSQL("SELEKT 1")
	p.See(".notice.bad", "syntax error")
	cursor := n.Main.Cursor()
	p.RunSQL("SELECT * FROM nowhere")
	p.See(".notice.bad", "no such table")
	if n.Main.Cursor() != cursor {
		t.Error("a mistyped query was stored as a write")
	}

	p.Tab("Locks")
	p.Fill("[name=items]", "gate/A1, tug/T2")
	p.Press("button", "Acquire")
	p.See("tbody tr", "held")
	p.Inspect("held-Locks")
	p.Press("button", "Release")
	p.See(".empty", "No lock is held")

	p.Tab("Invite")
	p.Press("button", "Make an invitation")
	p.Until("document.querySelector('img.qr')?.naturalWidth > 0")
	apitest.Join(t, "invited", p.Eval("document.querySelector('.secret').textContent.split(' ').at(-1)"))
	p.Tab("Cluster")
	p.See("tbody tr", "invited")

	apitest.Check(t, n.Close())
	p.See(".banner.bad", "This device")
}

func TestBrowserMarkupIsText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><b>a`
	n := apitest.One(t)
	invitation, err := n.Main.Invite(t.Context(), canvass.InviteOptions{})
	apitest.Check(t, err)
	member := apitest.Join(t, markup, invitation.Token)
	n.Exec(t, `CREATE TABLE "`+markup+`"("`+markup+`"); INSERT INTO "`+markup+`" VALUES (?)`, markup)
	_, err = n.Main.Acquire(t.Context(), canvass.LockRequest{Items: []string{markup}, Owner: markup})
	apitest.Check(t, err)
	_, err = n.Main.Queue(t.Context(), canvass.Write{Force: true, Statements: []canvass.Statement{canvass.Stmt("SELECT assert(0, ?)", markup)}})
	apitest.Check(t, err)

	p := open(t, member, nil)
	asText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			p.See(selector, markup)
		}
		if made := p.Eval("document.querySelectorAll('b, img[src=x]').length"); made != "0" {
			t.Errorf("the markup made %s elements", made)
		}
	}
	asText("header .node", "tbody td", ".map title")
	p.Inspect("markup")
	p.Tab("SQL")
	p.Press(".tables button", markup)
	asText(".grid th", ".grid td")
	p.Tab("Transactions")
	asText(".txn .args", ".txn .reason")
	p.Tab("Locks")
	asText(".chip")
}

func TestBrowserSignIn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "auth.json")
	apitest.Check(t, os.WriteFile(path, []byte(
		`[{"username": "zoë", "password": "pass:wörd", "perms": ["write"]}, {"token": "only-reads", "perms": ["read"]}]`), 0o600))
	auth, err := httpapi.LoadAuth(path)
	apitest.Check(t, err)
	n := apitest.One(t)
	n.Exec(t, "CREATE TABLE notes(text)")

	p := open(t, n, auth)
	signIn := func(user, secret string) {
		p.Fill("[name=user]", user)
		p.Fill("[name=secret]", secret)
		p.Press("button", "Sign in")
	}
	signIn("zoë", "guess")
	p.See(".notice.bad", "Wrong username, password or token")
	p.Inspect("signin")

	signIn("", "only-reads")
	p.RunSQL("SELECT * FROM notes")
	n.Exec(t, "INSERT INTO notes VALUES ('from elsewhere')")
	p.See(".grid td", "from elsewhere")
	p.RunSQL("INSERT INTO notes VALUES ('from a reader')")
	p.See(".notice.bad", "lack the write right")

	p.Press("button", "Sign in as someone else")
	signIn("zoë", "pass:wörd")
	p.RunSQL("INSERT INTO notes VALUES ('from a writer')")
	p.See(".notice.good", "committed")
	if rows := n.Rows(t, "SELECT * FROM notes"); rows != "[[from elsewhere] [from a writer]]" {
		t.Errorf("the table holds %s", rows)
	}
	p.Tab("Invite")
	p.See(".notice.bad", "lack the admin right")

	p.Press("button", "Sign out")
	p.See("h1", "Sign in")
}

func TestBrowserCarriesAFile(t *testing.T) {
	nodes := apitest.Cluster(t, 3)
	nodes[0].Exec(t, "CREATE TABLE notes(text)")
	nodes[1].CutOff(t)
	nodes[0].CutOff(t)

	from, dir := open(t, nodes[0], nil), t.TempDir()
	from.RunSQL("INSERT INTO notes VALUES ('by hand')")
	from.See(".notice.wait", "pending")
	from.DownloadTo(dir)
	from.Tab("Carry")
	from.Press("button", "Download")
	file := filepath.Join(dir, "main-from-n1.carry")
	apitest.Eventually(t, "the file is saved", func() bool {
		info, err := os.Stat(file)
		return err == nil && info.Size() > 0
	})

	to := open(t, nodes[1], nil)
	to.Tab("Carry")
	to.Upload("[type=file]", file)
	to.Press("button", "Take it in")
	to.See(".notice.good", "From n1")
	to.RunSQL("SELECT * FROM notes")
	to.See("tr.tentative", "by hand")
}
