package httpapi

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"

	"github.com/canvassdb/canvass/internal/httpapi/wire"
	"github.com/canvassdb/canvass/internal/ingest"
)

func (rq *request) backup() error {
	format, tables := rq.q.text("fmt"), rq.q.text("tables")
	switch {
	case format != "" && format != "binary" && format != "delete" && format != "sql":
		rq.q.refuse("fmt", "binary or sql")
	case tables != "" && format != "sql":
		rq.q.refuse("tables", "used with fmt=sql")
	}
	if rq.q.err != nil {
		return rq.q.err
	}
	ctx := rq.r.Context()
	if format != "sql" {
		return rq.sendFile(".db", "application/octet-stream", func(w io.Writer) error { return rq.c.Backup(ctx, w) })
	}
	return withTempFile(func(file *os.File) error {
		if err := rq.c.Backup(ctx, file); err != nil {
			return err
		}
		names := strings.FieldsFunc(tables, func(r rune) bool { return r == ',' })
		return rq.sendFile(".sql", "application/sql", func(w io.Writer) error {
			err := ingest.Dump(ctx, file.Name(), w, names...)
			if errors.Is(err, ingest.ErrInput) {
				return wire.Invalid("%v", err)
			}
			return err
		})
	})
}

// carryOut goes by way of a file, since its summary is a header and is known last.
func (rq *request) carryOut() error {
	member := rq.q.text("for")
	if rq.q.err != nil {
		return rq.q.err
	}
	return withTempFile(func(file *os.File) error {
		carried, err := rq.c.CarryOut(rq.r.Context(), file, member)
		if err != nil {
			return err
		}
		size, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		summary, _ := json.Marshal(carried) // It holds only strings and numbers.
		rq.w.Header().Set(wire.CarriedHeader, string(summary))
		return rq.sendFile(".canvass", "application/octet-stream", func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(file, 0, size))
			return err
		})
	})
}

func (rq *request) carryIn() error {
	body := rq.upload()
	carried, err := rq.c.CarryIn(rq.r.Context(), body)
	discard(body)
	return rq.reply(carried, err)
}

// discard reads the rest of an upload. A client that is still sending when its
// connection closes sees a reset in place of the reason.
func discard(body io.Reader) { _, _ = io.Copy(io.Discard, body) }

// withTempFile lends use a file that only this user can read.
func withTempFile(use func(*os.File) error) error {
	file, err := os.CreateTemp("", "canvass-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return use(file)
}

// sendFile answers with what write writes. If that fails part way it breaks the
// connection, so that half a file cannot pass for a whole one.
func (rq *request) sendFile(extension, contentType string, write func(io.Writer) error) error {
	body := rq.download()
	buffered := bufio.NewWriterSize(body, 64<<10)
	var out io.Writer = buffered
	finish := buffered.Flush
	if rq.q.flag("compress") {
		zipped := gzip.NewWriter(buffered)
		out, finish = zipped, func() error { return errors.Join(zipped.Close(), buffered.Flush()) }
		extension, contentType = extension+".gz", "application/gzip"
	}
	h := rq.w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": rq.c.Name() + extension}))
	err := write(out)
	if err == nil {
		err = finish()
	}
	if err == nil || !body.began {
		h.Del("Content-Disposition")
		return err
	}
	if rq.r.Context().Err() == nil {
		rq.Logger.Warn("a download was cut short", "error", err)
	}
	panic(http.ErrAbortHandler)
}
