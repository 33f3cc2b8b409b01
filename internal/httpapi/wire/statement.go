package wire

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/canvassdb/canvass"
)

// MaxArgs bounds the arguments of one request, each of which costs far more in
// memory than the two bytes that it may take in JSON.
const MaxArgs = 2_000_000

// timeLayout is how a time.Time argument is stored: SQLite's own form, in UTC.
const timeLayout = "2006-01-02 15:04:05.999999999"

// Parser reads request bodies. The zero value is ready, and reusing one saves
// its allocations. It is not safe for concurrent use.
type Parser struct {
	in   bytes.Buffer
	dec  jsontext.Decoder
	args int
	// A client tends to send the same SQL again; its last text is shared.
	lastRaw []byte
	lastSQL string
}

// maxRemembered bounds the SQL that a Parser keeps between requests.
const maxRemembered = 4 << 10

// Statements parses an array of statements. The result does not alias body.
// Errors match canvass.ErrInvalid or canvass.ErrLimit.
func (p *Parser) Statements(body []byte, exact bool) ([]canvass.Statement, error) {
	p.in = *bytes.NewBuffer(body)
	p.dec.Reset(&p.in)
	p.args = 0
	stmts, err := p.list(exact)
	if err == nil {
		return stmts, nil
	}
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, canvass.ErrLimit):
		return nil, err
	case errors.As(err, &syntax):
		return nil, Invalid("invalid JSON body at byte %d: %v%s", syntax.ByteOffset, syntax.Err, bodyHint)
	case errors.Is(err, io.EOF):
		return nil, Invalid("no statements: the body is empty%s", bodyHint)
	default:
		return nil, Invalid("invalid request: %v", err)
	}
}

const bodyHint = `; send ["SQL", ["SQL", argument]], or plain SQL with Content-Type: text/plain`

func (p *Parser) list(exact bool) ([]canvass.Statement, error) {
	tok, err := p.dec.ReadToken()
	if err != nil {
		return nil, err
	}
	if tok.Kind() != '[' {
		return nil, errors.New("the body is not an array" + bodyHint)
	}
	var stmts []canvass.Statement
	for p.dec.PeekKind() != ']' {
		if len(stmts) == canvass.MaxStatements {
			return nil, Limit("more than %d statements in one request; split it, or import a file", canvass.MaxStatements)
		}
		stmt, err := p.statement(exact)
		if err != nil {
			return nil, fmt.Errorf("statement %d: %w", len(stmts)+1, err)
		}
		stmts = append(stmts, stmt)
	}
	if _, err := p.dec.ReadToken(); err != nil {
		return nil, err
	}
	if len(bytes.TrimLeft(p.dec.UnreadBuffer(), " \t\r\n")) > 0 {
		return nil, errors.New("there is more text after the array of statements")
	}
	return stmts, nil
}

func (p *Parser) statement(exact bool) (stmt canvass.Statement, err error) {
	if p.dec.PeekKind() != '[' {
		stmt.SQL, err = p.sql()
		return stmt, err
	}
	if _, err = p.dec.ReadToken(); err != nil {
		return stmt, err
	}
	if stmt.SQL, err = p.sql(); err != nil {
		return stmt, err
	}
	for {
		tok, err := p.dec.ReadToken()
		if err != nil || tok.Kind() == ']' {
			return stmt, err
		}
		if stmt.Args == nil {
			stmt.Args = make([]any, 0, 4)
		}
		if tok.Kind() == '{' {
			stmt.Args, err = p.named(stmt.Args, exact)
		} else {
			var v any
			v, err = p.arg(tok, exact)
			stmt.Args = append(stmt.Args, v)
		}
		if err != nil {
			return stmt, err
		}
	}
}

var errShape = errors.New(`expected "SQL" or ["SQL", argument, ...]`)

func (p *Parser) sql() (string, error) {
	if kind := p.dec.PeekKind(); kind != '"' && kind != 0 {
		return "", errShape
	}
	raw, err := p.dec.ReadValue()
	if err != nil {
		return "", err
	}
	if bytes.Equal(raw, p.lastRaw) {
		return p.lastSQL, nil
	}
	text, err := jsontext.AppendUnquote(nil, raw)
	if err != nil || len(raw) > maxRemembered {
		return string(text), err
	}
	p.lastRaw, p.lastSQL = append(p.lastRaw[:0], raw...), string(text)
	return p.lastSQL, nil
}

func (p *Parser) arg(tok jsontext.Token, exact bool) (any, error) {
	if p.args++; p.args > MaxArgs {
		return nil, Limit("more than %d arguments in one request; split it, or import a file", MaxArgs)
	}
	return readValue(&p.dec, tok, exact)
}

// named reads the rest of an object of named arguments.
func (p *Parser) named(args []any, exact bool) ([]any, error) {
	for {
		tok, err := p.dec.ReadToken()
		if err != nil || tok.Kind() == '}' {
			return args, err
		}
		name := tok.String()
		if name == "" {
			return nil, errors.New("a named argument has an empty name")
		}
		if tok, err = p.dec.ReadToken(); err != nil {
			return nil, err
		}
		v, err := p.arg(tok, exact)
		if err != nil {
			return nil, err
		}
		args = append(args, sql.NamedArg{Name: name, Value: v})
	}
}

// AppendStatements appends statements in the form that a Parser reads. It takes
// the arguments that canvass.Statement allows.
func (f Form) AppendStatements(dst []byte, stmts []canvass.Statement) ([]byte, error) {
	var failed error
	dst = appendList(dst, stmts, func(dst []byte, s canvass.Statement) []byte {
		dst = AppendString(append(dst, '['), s.SQL)
		for i, arg := range s.Args {
			var err error
			if dst, err = f.appendArg(append(dst, ','), arg); err != nil && failed == nil {
				failed = Invalid("argument %d: %v", i+1, err)
			}
		}
		return append(dst, ']')
	})
	return dst, failed
}

func (f Form) appendArg(dst []byte, arg any) ([]byte, error) {
	named, isNamed := arg.(sql.NamedArg)
	if isNamed {
		arg = named.Value
	}
	v, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return dst, err
	}
	switch x := v.(type) {
	case bool:
		v = int64(0)
		if x {
			v = int64(1)
		}
	case time.Time:
		v = x.UTC().Format(timeLayout)
	case []byte:
		if x == nil {
			v = nil
		}
	}
	if named.Name == "" {
		return f.appendValue(dst, v), nil
	}
	dst = append(AppendString(append(dst, '{'), named.Name), ':')
	return append(f.appendValue(dst, v), '}'), nil
}
