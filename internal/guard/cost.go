package guard

import (
	"bytes"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"
)

// Steps of SQLite's virtual machine do not bound time: one step can search a
// megabyte. So other work is priced in steps too. Only work that is the same on
// every replica has a price; reading the database file, for one, has none.
const (
	bytesPerStep     = 8  // read or made by a function, sorted on disk, or in a changed row
	rowPrice         = 20 // of a changed row
	scratchPagePrice = 12 // of visiting a page of a temporary b-tree
	callPrice        = 2  // of calling a function
	uuidPrice        = 20
	redoPrice        = 100 // of running a Statement again

	// tick is the number of steps between calls of the progress handler.
	tick = 1000
)

const errTooCostly rejection = "a function was given strings too long to work through in time"

// meter counts the work of the running transaction.
type meter struct {
	budget, spent uint64
	metered       bool // a user's statement is running

	// ticks estimates the steps of the running statement. It includes those that
	// SQLite takes to fill its caches, so it may interrupt but gives no verdict.
	ticks uint64
	// patience divides ticks. It rises when an interrupt came too early.
	patience  uint64
	impatient bool // ticks led to an interrupt

	running   int32 // the statement, in SQLite's memory
	tickStack int32 // the stack pointer at its ticks
	mainPager int32
	sortFiles map[int32]bool

	countFlags int32 // of count(*), in SQLite's memory
}

// afford charges for work that is about to be done, and reports whether it may
// be. A query has a deadline in place of a budget, but cannot be stopped inside
// a function, so each of its calls must fit the default budget.
func (c *conn) afford(steps uint64) bool {
	switch {
	case !c.metered:
		return true
	case steps >= tick && c.ctx.Err() != nil:
		return false
	case c.mode == reading:
		return steps <= DefaultBudget
	}
	c.spent += steps
	return c.spent <= c.budget
}

// charge is afford for work that cannot be declined.
func (c *conn) charge(steps uint64) {
	if !c.afford(steps) {
		c.interrupt()
	}
}

func (c *conn) meterWork() {
	c.countFlags = c.findCountFlags()
	wrap(&c.engine, "go_progress_handler", func(func(int32) int32) func(int32) int32 {
		return func(int32) int32 {
			c.sample()
			if c.mode != trusted && c.ctx.Err() != nil || c.outOfPatience() {
				return 1
			}
			return 0
		}
	})

	// A temporary b-tree starts empty in each run, so its use is the same
	// everywhere. Page 1 is also read on opening the temp schema, which is not.
	type getFunc = func(pager, page, out, flags int32) int32
	wrap(&c.engine, "getPageNormal", func(inner getFunc) getFunc {
		return func(pager, page, out, flags int32) int32 {
			if c.mainPager == 0 {
				c.mainPager = pager
			} else if pager != c.mainPager && page != 1 {
				c.charge(scratchPagePrice)
			}
			return inner(pager, page, out, flags)
		}
	})

	// Files are known by address, and addresses are reused.
	c.sortFiles = map[int32]bool{}
	wrap(&c.engine, "go_open_wrapper", func(inner openFunc) openFunc {
		return func(fs, name, file, flags, out int32) int32 {
			if delete(c.sortFiles, file); vfs.OpenFlag(flags)&vfs.OPEN_TEMP_JOURNAL != 0 {
				c.sortFiles[file] = true
			}
			return inner(fs, name, file, flags, out)
		}
	})
	type writeFunc = func(file, buf, n int32, offset int64) int32
	wrap(&c.engine, "go_write", func(inner writeFunc) writeFunc {
		return func(file, buf, n int32, offset int64) int32 {
			if c.sortFiles[file] {
				c.charge(uint64(n) / bytesPerStep)
			}
			return inner(file, buf, n, offset)
		}
	})
}

func (c *conn) outOfPatience() bool {
	if !c.metered || c.mode != writing {
		return false
	}
	c.ticks += tick
	if c.spent+c.ticks/c.patience > c.budget {
		c.impatient = true
	}
	return c.impatient
}

// meterFunctions makes each function pay for its worst case before it runs, and
// for the size of its result afterwards.
func (c *conn) meterFunctions() {
	const linear = dateFunctions + " timediffFunc upperFunc lowerFunc hexFunc quoteFunc concatFunc concatwsFunc" +
		" charFunc unistrFunc soundexFunc zeroblobFunc minmaxFunc nullifFunc absFunc roundFunc printfFunc" +
		" jsonArrayFunc jsonObjectFunc jsonQuoteFunc jsonPrettyFunc jsonValidFunc jsonErrorFunc jsonTypeFunc jsonArrayLengthFunc"
	c.price(linear, c.linearPrice)
	c.price("lengthFunc substrFunc", c.textPrice)
	c.price("instrFunc replaceFunc", c.searchPrice)
	c.price("trimFunc unhexFunc decimalMulFunc", c.productPrice(4))
	c.price("jsonPatchFunc", c.productPrice(256))
	c.price("jsonExtractFunc jsonSetFunc jsonReplaceFunc jsonRemoveFunc", c.pathsPrice)
	c.price("likeFunc", c.likePrice)
	c.price("re_sql_func", c.regexpPrice)

	wrap(&c.engine, "minmaxStep groupConcatStep jsonArrayStep jsonObjectStep", func(inner sqlFunc) sqlFunc {
		return func(ctx, argc, argv int32) {
			c.charge(c.linearPrice(argc, argv))
			inner(ctx, argc, argv)
		}
	})
	// Over a window, these copy out all that they hold for every row.
	wrap(&c.engine, "groupConcatValue jsonArrayValue jsonObjectValue", func(inner func(int32)) func(int32) {
		return func(ctx int32) {
			inner(ctx)
			c.charge(c.sizeOf(c.resultOf(ctx)) / bytesPerStep)
		}
	})
}

type priceFunc = func(argc, argv int32) uint64

func (c *conn) price(names string, steps priceFunc) {
	wrap(&c.engine, names, func(inner sqlFunc) sqlFunc {
		return func(ctx, argc, argv int32) {
			if !c.afford(callPrice + steps(argc, argv)) {
				c.fail(ctx, errTooCostly)
				return
			}
			inner(ctx, argc, argv)
			c.charge(c.sizeOf(c.resultOf(ctx)) / bytesPerStep)
		}
	})
}

func (c *conn) argSize(argc, argv, i int32) uint64 {
	if i >= argc {
		return 0
	}
	return c.sizeOf(c.arg(argv, i))
}

func (c *conn) linearPrice(argc, argv int32) (steps uint64) {
	for i := range argc {
		steps += c.argSize(argc, argv, i)
	}
	return steps / bytesPerStep
}

// textPrice is for functions that walk through text, but not through a blob.
func (c *conn) textPrice(argc, argv int32) uint64 {
	if c.typeOf(c.arg(argv, 0)) != sqlite3.TEXT {
		return 0
	}
	return c.argSize(argc, argv, 0) / bytesPerStep
}

// searchPrice allows for a fast comparison with the needle at every position.
func (c *conn) searchPrice(argc, argv int32) uint64 {
	haystack, needle := c.argSize(argc, argv, 0), c.argSize(argc, argv, 1)
	return haystack/4 + (haystack-min(haystack, needle))*needle/256
}

func (c *conn) productPrice(pairsPerStep uint64) priceFunc {
	return func(argc, argv int32) uint64 {
		return c.linearPrice(argc, argv) + c.argSize(argc, argv, 0)*c.argSize(argc, argv, 1)/pairsPerStep
	}
}

// pathsPrice allows for one pass over the document for each path.
func (c *conn) pathsPrice(argc, argv int32) uint64 {
	return c.linearPrice(argc, argv) + c.argSize(argc, argv, 0)*uint64(argc)/64
}

// likePrice charges in full only for the part of a pattern past the usual
// length, since the worst case needs both a long pattern and a repetitive text.
func (c *conn) likePrice(argc, argv int32) uint64 {
	const usual = 32
	pattern, text := c.argSize(argc, argv, 0), c.argSize(argc, argv, 1)
	if !bytes.ContainsAny(bytes.TrimRight(c.bytesOf(c.arg(argv, 0)), "%*"), "%*") {
		return pattern / bytesPerStep // one pass, with no going back
	}
	short := min(pattern, usual)
	return c.linearPrice(argc, argv) + text*short/32 + text*(pattern-short)/4
}

// regexpPrice takes the number of states from the pattern's length and its
// largest count of repeats.
func (c *conn) regexpPrice(argc, argv int32) uint64 {
	const maxStates = 1 << 16
	pattern := c.bytesOf(c.arg(argv, 0))
	repeats, count, counting := uint64(1), uint64(0), false
	for _, b := range pattern {
		if counting && b >= '0' && b <= '9' {
			count = min(count*10+uint64(b-'0'), maxStates)
			repeats = max(repeats, count)
		} else {
			count, counting = 0, b == '{' || counting && b == ','
		}
	}
	states := min(uint64(len(pattern))*repeats, maxStates)
	return states * (1 + c.argSize(argc, argv, 1)) / 16
}
