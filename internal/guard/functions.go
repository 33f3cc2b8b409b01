package guard

import (
	"bytes"
	crand "crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/ncruces/go-sqlite3"
)

// unixEpochJulianMs is 1970-01-01 on SQLite's clock.
const unixEpochJulianMs = 210_866_760_000_000

// tameClock makes 'now' the origin's time. The date functions stay SQLite's
// own, so they may be used in an index or a generated column, and SQLite itself
// refuses 'now' there.
func (c *conn) tameClock() {
	wrap(&c.engine, "go_current_time_64", func(inner func(_, _ int32) int32) func(_, _ int32) int32 {
		return func(vfs, out int32) int32 {
			if c.txn.Body == nil {
				return inner(vfs, out)
			}
			c.put64(out, c.txn.Body.Time+unixEpochJulianMs)
			return 0
		}
	})
	wrap(&c.engine, dateFunctions, func(inner sqlFunc) sqlFunc {
		return func(ctx, argc, argv int32) {
			for i := int32(1); i < argc && c.mode == writing; i++ {
				modifier, _, _ := bytes.Cut(c.bytesOf(c.arg(argv, i)), []byte{0})
				if bytes.EqualFold(modifier, []byte("localtime")) || bytes.EqualFold(modifier, []byte("utc")) {
					c.fail(ctx, "'localtime' and 'utc' are not allowed in a write, because replicas may be in different time zones: use an offset such as '+02:00'")
					return
				}
			}
			inner(ctx, argc, argv)
		}
	})
}

const dateFunctions = "dateFunc timeFunc datetimeFunc juliandayFunc unixepochFunc strftimeFunc"

// refuseUnportable stops, as they are called, the functions whose results vary.
// The authorizer refuses them sooner, but it does not see those in a column that
// ALTER TABLE added, nor the bm25 behind a full-text table's rank.
func (c *conn) refuseUnportable() {
	refuses := func(what string) bool {
		if c.mode == writing {
			c.refuse(unportable(what))
		}
		return c.mode == writing
	}
	for names, what := range map[string]string{
		"logFunc":       "a logarithm",
		"total_changes": "total_changes()",
		"versionFunc sourceidFunc compileoptionusedFunc compileoptiongetFunc": "SQLite's version or options",
	} {
		wrap(&c.engine, names, func(inner sqlFunc) sqlFunc {
			return func(ctx, argc, argv int32) {
				if !refuses(what) {
					inner(ctx, argc, argv)
				}
			}
		})
	}
	const math1 = "exp sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
	wrap(&c.engine, math1, func(inner func(float64) float64) func(float64) float64 {
		return func(x float64) float64 {
			if refuses("exp() or trigonometry") {
				return 0
			}
			return inner(x)
		}
	})
	wrap(&c.engine, "pow atan2", func(inner func(_, _ float64) float64) func(_, _ float64) float64 {
		return func(x, y float64) float64 {
			if refuses("pow() or atan2()") {
				return 0
			}
			return inner(x, y)
		}
	})
	wrap(&c.engine, "fts5Bm25Function", func(inner func(_, _, _, _, _ int32)) func(_, _, _, _, _ int32) {
		return func(api, fts, ctx, argc, argv int32) {
			if !refuses("bm25() or rank") {
				inner(api, fts, ctx, argc, argv)
			}
		}
	})
}

// refuse rejects the running statement from a hook that cannot return an error.
func (c *conn) refuse(why rejection) {
	if c.refused == "" {
		c.refused = why
	}
	c.interrupt()
}

// dice are the sources of chance of one Statement. Each Statement has its own,
// and uuid() has one to itself, so that a key made tentatively comes out the
// same at commit even if other work then takes a different course.
type dice struct {
	seed       []byte
	part, slot int
	// secret, in a query, asks for an unpredictable seed.
	secret  bool
	seeded  [2]bool
	streams [2]rand.ChaCha8
}

const (
	randomStream = iota
	uuidStream
)

func (d *dice) reset(seed []byte, part, slot int, secret bool) {
	d.seed, d.part, d.slot, d.secret, d.seeded = seed, part, slot, secret, [2]bool{}
}

func (d *dice) next(stream int) uint64 {
	if !d.seeded[stream] {
		d.seeded[stream] = true
		d.streams[stream].Seed(d.key(stream))
	}
	return d.streams[stream].Uint64()
}

func (d *dice) key(stream int) (key [32]byte) {
	if d.secret {
		crand.Read(key[:])
		return key
	}
	input := append(make([]byte, 0, 64), byte(stream))
	input = binary.BigEndian.AppendUint64(input, uint64(d.part))
	input = binary.BigEndian.AppendUint64(input, uint64(d.slot))
	return sha256.Sum256(append(input, d.seed...))
}

func (d *dice) bytes(stream, n int) []byte {
	b := make([]byte, 0, n+7)
	for len(b) < n {
		b = binary.LittleEndian.AppendUint64(b, d.next(stream))
	}
	return b[:n]
}

// addFunctions defines our SQL functions. They are not flagged deterministic,
// so SQLite keeps them out of indexes, and calls them once for each row.
func (c *conn) addFunctions() error {
	c.dice.secret = true
	add := func(name string, args int, fn sqlite3.ScalarFunction) error {
		return c.sqlite.CreateFunction(name, args, sqlite3.INNOCUOUS, fn)
	}
	return errors.Join(
		add("random", 0, c.random),
		add("randomblob", 1, c.randomBlob),
		add("uuid", 0, c.uuid),
		add("uuid", 1, nil), // the library's, when built with Go 1.27
		add("assert", 1, assert),
		add("assert", 2, assert),
	)
}

func (c *conn) random(ctx sqlite3.Context, _ ...sqlite3.Value) {
	// Like SQLite's, it avoids the one value that abs() cannot take.
	ctx.ResultInt64(max(int64(c.dice.next(randomStream)), -math.MaxInt64))
}

func (c *conn) randomBlob(ctx sqlite3.Context, arg ...sqlite3.Value) {
	n := max(arg[0].Int64(), 1)
	if n > MaxValue {
		ctx.ResultError(sqlite3.TOOBIG)
		return
	}
	if !c.afford(uint64(n) / bytesPerStep) {
		ctx.ResultError(errTooCostly)
		return
	}
	ctx.ResultBlob(c.dice.bytes(randomStream, int(n)))
}

// uuid returns a version 4 UUID as text.
func (c *conn) uuid(ctx sqlite3.Context, _ ...sqlite3.Value) {
	c.charge(uuidPrice)
	b := c.dice.bytes(uuidStream, 16)
	b[6] = b[6]&0x0f | 0x40
	b[8] = b[8]&0x3f | 0x80
	ctx.ResultText(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
}

// assert fails unless its condition is true as WHERE means it: NULL is not.
func assert(ctx sqlite3.Context, arg ...sqlite3.Value) {
	if arg[0].Bool() {
		ctx.ResultInt64(1)
		return
	}
	message := "assertion failed"
	if len(arg) > 1 {
		if text, _, _ := bytes.Cut(arg[1].RawText(), []byte{0}); len(text) > 0 {
			message = string(text)
		}
	}
	ctx.ResultError(reject(message))
}
