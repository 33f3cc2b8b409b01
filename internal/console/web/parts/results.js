// Reads a query at a level, and shows its rows.
import { h } from '../lib/dom.js';
import { value } from '../lib/format.js';
import { pill, table } from './widgets.js';

export const MAX_ROWS = 500;

// read gives {columns, rows: [{values, tentative}], gone} or {error}. A row is
// tentative if the committed answer lacks it; gone counts those that only it has.
export async function read(session, sql, level) {
  const ask = async (at) => (await session.api.post(`/db/query?exact&level=${at}&db_timeout=10s`, [sql])).results[0];
  const result = await ask(level);
  if (result.error) return result;
  const rows = (result.values ?? []).map((values) => ({ values, tentative: false }));
  if (level !== 'tentative' || session.status.pending === 0) return { columns: result.columns ?? [], rows, gone: 0 };

  // The committed read fails, and so has no rows, if the table itself is only tentative.
  const committed = (await ask('none')).values ?? [];
  const unmatched = new Map();
  for (const values of committed) {
    const key = JSON.stringify(values);
    unmatched.set(key, (unmatched.get(key) ?? 0) + 1);
  }
  let gone = committed.length;
  for (const row of rows) {
    const key = JSON.stringify(row.values);
    row.tentative = !unmatched.get(key);
    if (row.tentative) continue;
    unmatched.set(key, unmatched.get(key) - 1);
    gone--;
  }
  return { columns: result.columns ?? [], rows, gone };
}

function cell(v) {
  const { kind, text } = value(v);
  return h('td', { class: kind }, text);
}

export function grid({ columns, rows }) {
  const shown = rows.slice(0, MAX_ROWS);
  const marked = shown.some((row) => row.tentative);
  return h('div.grid', table([...(marked ? [h('span.unseen', 'State')] : []), ...columns], shown.map((row) =>
    h('tr', { class: row.tentative && 'tentative' }, marked && h('td.flag', row.tentative && pill('wait', 'tentative')), row.values.map(cell)))));
}
