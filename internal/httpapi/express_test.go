package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/canvassdb/canvass/internal/httpapi/apitest"
)

func rawWrite(headers, sql string) string {
	body := fmt.Sprintf("[%q]", sql)
	return fmt.Sprintf("POST /db/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%s\r\n%s", len(body), headers, body)
}

// converse sends text on one connection, in pieces of a size, and returns the answers.
func converse(t *testing.T, n *apitest.Node, text string, piece, answers int) (statuses []int, bodies []string) {
	conn, err := net.Dial("tcp", n.Server.Addr())
	apitest.Check(t, err)
	defer conn.Close()
	go func() {
		for ; text != ""; text = text[min(piece, len(text)):] {
			_, _ = io.WriteString(conn, text[:min(piece, len(text))])
		}
	}()
	for r := bufio.NewReader(conn); len(statuses) < answers; {
		answer, err := http.ReadResponse(r, nil)
		apitest.Check(t, err)
		body, err := io.ReadAll(answer.Body)
		apitest.Check(t, err)
		apitest.Check(t, answer.Body.Close())
		statuses, bodies = append(statuses, answer.StatusCode), append(bodies, string(body))
	}
	return statuses, bodies
}

func TestOneConnectionMixesPlainWritesWithOtherRequests(t *testing.T) {
	n := apitest.One(t)
	n.Exec(t, "CREATE TABLE t (v)")
	const insert = "INSERT INTO t VALUES (1)"
	text := rawWrite("", insert) + rawWrite("", insert+strings.Repeat(" ", 5000)) +
		rawWrite("Origin: http://elsewhere.example\r\n", insert) +
		rawWrite("", "SELECT hex(zeroblob(100000))") + rawWrite("", insert) +
		"GET /db/query?q=SELECT+count(*)+FROM+t HTTP/1.1\r\nHost: localhost\r\n\r\n" + rawWrite("", insert)
	for i, piece := range []int{1, 7, 100, len(text)} {
		statuses, bodies := converse(t, n, text, piece, 7)
		if fmt.Sprint(statuses) != "[200 200 403 200 200 200 200]" || len(bodies[3]) < 200000 ||
			!strings.Contains(bodies[5], fmt.Sprintf("[[%d]]", 4*i+3)) {
			t.Fatalf("in pieces of %d: %v, %s", piece, statuses, bodies[5])
		}
	}
}

func TestOddWritesAreLeftToTheFullServer(t *testing.T) {
	n := apitest.One(t)
	good := rawWrite("", "SELECT 1")
	for text, want := range map[string]int{
		rawWrite("Content-Length: 3\r\n", "SELECT 1"):                     400,
		rawWrite("Bad Name: x\r\n", "SELECT 1"):                           400,
		strings.Replace(good, "Length: ", "Length: +", 1):                 400,
		strings.Replace(good, "Host: localhost\r\n", "", 1):               400,
		strings.ReplaceAll(good, "\r\n", "\n"):                            200,
		rawWrite("Expect: 100-continue\r\n", "SELECT 1"):                  100,
		rawWrite("X-Long: "+strings.Repeat("x", 9000)+"\r\n", "SELECT 1"): 200,
		rawWrite("", "SELECT 1"+strings.Repeat(" ", 70000)):               200,
		"POST /db/execute HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\nTransfer-Encoding: chunked\r\n\r\nc\r\n[\"SELECT 1\"]\r\n0\r\n\r\n": 200,
	} {
		// After a plain write, so that the remembered head is tried first.
		if statuses, _ := converse(t, n, good+text, 1<<20, 2); statuses[0] != 200 || statuses[1] != want {
			t.Errorf("%.120q: got %v, want %d", text, statuses, want)
		}
	}
}

// RFC 9112 has a server ignore an empty line before a request, as net/http does after a POST.
func TestAnEmptyLineAfterAWriteIsIgnored(t *testing.T) {
	n := apitest.One(t)
	text := strings.Repeat(rawWrite("", "SELECT 1")+"\r\n", 2) + "GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	for _, piece := range []int{1, len(text)} {
		if statuses, _ := converse(t, n, text, piece, 3); fmt.Sprint(statuses) != "[200 200 200]" {
			t.Errorf("in pieces of %d: %v", piece, statuses)
		}
	}
}
