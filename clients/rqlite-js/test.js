// Uses stock rqlite-js against the three nodes whose URLs are the arguments,
// and loads their dump into the empty cluster at the fourth.
const assert = require('node:assert/strict')
const { text } = require('node:stream/consumers')
const { BackupApiClient, DataApiClient, StatusApiClient } = require('rqlite-js')

async function main (first, second, third, empty) {
  const [a, b, c] = [first, second, third].map((url) => new DataApiClient(url))
  const strong = { level: 'strong' }

  let results = await a.execute('CREATE TABLE stock(id INTEGER PRIMARY KEY, item TEXT UNIQUE, qty INTEGER CHECK(qty >= 0))')
  assert.equal(results.getFirstError(), undefined)

  results = await b.execute([['INSERT INTO stock(item, qty) VALUES(?, ?)', 'thé', 10], ['INSERT INTO stock(item, qty) VALUES(:item, 2)', { item: 'jam' }]])
  assert.deepEqual(results.getResults().map((r) => [r.getLastInsertId(), r.getRowsAffected()]), [[1, 1], [2, 1]])

  const stock = [{ item: 'thé', qty: 10 }, { item: 'jam', qty: 2 }]
  const everything = 'SELECT item, qty FROM stock ORDER BY id'
  assert.deepEqual((await c.query(everything, strong)).toArray(), stock)
  assert.deepEqual((await c.query([['SELECT qty + 1 AS n FROM stock WHERE item = ?', 'jam']], strong)).toArray(), [{ n: 3 }])

  results = await c.execute(['UPDATE stock SET qty = 5', 'UPDATE stock SET qty = -1'], { transaction: true })
  assert.match(results.getFirstError().message, /CHECK constraint failed/)
  assert.deepEqual((await a.query(everything, strong)).toArray(), stock)

  assert.match((await a.query('SELECT * FROM nowhere')).getFirstError().message, /no such table/)
  assert.match((await a.execute('NOT SQL')).getFirstError().message, /syntax error/)

  const status = await new StatusApiClient(second).status()
  assert.equal(status.body.canvass.name, 'n2')

  const dump = await text(await new BackupApiClient(first).backup('sql'))
  const loaded = JSON.parse(await text(await new BackupApiClient(empty).load(dump)))
  assert.equal(loaded.txn.state, 'committed')
  assert.deepEqual((await new DataApiClient(empty).query(everything)).toArray(), stock)
}

main(...process.argv.slice(2)).catch((err) => {
  console.error(err.stack)
  process.exit(1)
})
