package httpapi

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/canvassdb/canvass/internal/httpapi/wire"
)

// rights is a set of things that a request may do. They are finer than read,
// write and admin, so that an rqlite file grants no more here than it did there.
type rights uint8

const (
	mayStatus rights = 1 << iota
	mayQuery
	mayBackup
	mayExecute
	mayLoad
	mayAdmin

	readRights  = mayStatus | mayQuery | mayBackup
	writeRights = readRights | mayExecute | mayLoad
	adminRights = writeRights | mayAdmin
)

func (r rights) has(needs rights) bool { return r&needs == needs }

// name is the least of read, write and admin that includes r.
func (r rights) name() string {
	switch {
	case readRights.has(r):
		return "read"
	case writeRights.has(r):
		return "write"
	default:
		return "admin"
	}
}

func parsePerm(perm string) (rights, error) {
	switch strings.ToLower(perm) {
	case "read":
		return readRights, nil
	case "write":
		return writeRights, nil
	case "admin", "all":
		return adminRights, nil
	case "status", "ui":
		return mayStatus, nil
	case "query":
		return mayQuery, nil
	case "backup":
		return mayBackup, nil
	case "execute":
		return mayExecute, nil
	case "load":
		return mayLoad, nil
	case "ready", "remove", "join", "join-read-only", "snapshot", "leader-ops":
		return 0, nil // rqlite's, for acts that are open here or do not exist.
	default:
		return 0, fmt.Errorf("unknown right %q; use read, write or admin", perm)
	}
}

// Auth is a set of credentials. It holds only their hashes.
type Auth struct {
	entries []credential
	// everyone is what the user "*" grants.
	everyone rights
}

type credential struct {
	hash   [sha256.Size]byte
	rights rights
}

// authEntry is one item of the file.
type authEntry struct {
	Username string   `json:"username"`
	Password string   `json:"password"`
	Token    string   `json:"token"`
	Perms    []string `json:"perms"`
}

const authExample = `[{"username": "NAME", "password": "SECRET", "perms": ["write"]}, {"token": "SECRET", "perms": ["read"]}]`

// LoadAuth reads a JSON array of users and tokens with their rights. rqlite's
// file is one. No error quotes a secret.
func LoadAuth(path string) (*Auth, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("auth file: %w", err)
	}
	auth, err := parseAuth(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("auth file %s: %w", path, err)
	}
	return auth, nil
}

func parseAuth(data []byte) (*Auth, error) {
	var entries []authEntry
	err := json.Unmarshal(data, &entries)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("invalid JSON on line %d; it should look like %s", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), authExample)
	}
	if err != nil || len(entries) == 0 {
		return nil, errors.New("it should look like " + authExample)
	}
	auth := &Auth{}
	for i, e := range entries {
		if err := auth.add(e); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	return auth, nil
}

func (a *Auth) add(e authEntry) error {
	var granted rights
	for _, perm := range e.Perms {
		r, err := parsePerm(perm)
		if err != nil {
			return err
		}
		granted |= r
	}
	switch {
	case e.Perms == nil:
		return errors.New(`it has no "perms"; give ["read"], ["write"] or ["admin"]`)
	case e.Username == "*" && (e.Password != "" || e.Token != ""):
		return errors.New(`the user "*" is everyone, and cannot have a password or token`)
	case e.Username == "*":
		a.everyone |= granted
	case strings.Contains(e.Username, ":"):
		return errors.New("a username cannot hold a colon")
	case e.Token == "" && (e.Username == "" || e.Password == ""):
		return errors.New(`it needs a "username" and a "password", or a "token"`)
	}
	if e.Password != "" {
		a.entries = append(a.entries, credential{sha256.Sum256([]byte("basic " + e.Username + ":" + e.Password)), granted})
	}
	if e.Token != "" {
		a.entries = append(a.entries, credential{sha256.Sum256([]byte("bearer " + e.Token)), granted})
	}
	return nil
}

// check returns what an Authorization header grants, and whether it is known.
// It compares with every entry, in time that does not depend on the secrets.
func (a *Auth) check(header string) (granted rights, known bool) {
	var buf [128]byte
	shown := buf[:0]
	switch scheme, value, _ := strings.Cut(header, " "); {
	case strings.EqualFold(scheme, "bearer"):
		shown = append(append(shown, "bearer "...), value...)
	case strings.EqualFold(scheme, "basic"):
		var err error
		if shown, err = base64.StdEncoding.AppendDecode(append(shown, "basic "...), []byte(value)); err != nil {
			return 0, false
		}
	default:
		return 0, false
	}
	hash, found := sha256.Sum256(shown), 0
	for i := range a.entries {
		same := subtle.ConstantTimeCompare(hash[:], a.entries[i].hash[:])
		granted |= rights(subtle.ConstantTimeSelect(same, int(a.entries[i].rights), 0))
		found |= same
	}
	return granted, found == 1
}

// require is 401 also for known credentials that lack the right, as in rqlite:
// a browser then asks for others.
func (rq *request) require(needs rights) error {
	if rq.rights.has(needs) {
		return nil
	}
	if _, known := rq.Auth.check(rq.header("Authorization")); known {
		return wire.Errorf(wire.ErrUnauthorized, "these credentials lack the %s right", needs.name())
	}
	if rq.header("Authorization") != "" {
		return wire.Errorf(wire.ErrUnauthorized, "wrong username, password or token")
	}
	return wire.Errorf(wire.ErrUnauthorized, "this node needs credentials: a user and password, as in http://USER:PASSWORD@HOST:PORT, or a bearer token")
}
