import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Action } from '../parts/action.js';
import { grid, MAX_ROWS, read } from '../parts/results.js';
import { card, empty, form, notice, options, pill, segments } from '../parts/widgets.js';

const LEVELS = { tentative: 'Tentative', none: 'Committed' };
const PRIORITIES = [...'0123456789'];
const TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name";

// The node takes SQL that does not compile for a write, but a mistyped SELECT should not be stored as one.
const isSelect = (sql) => /^\s*select\b[^;]*;?\s*$/i.test(sql) && !/\bassert\s*\(/i.test(sql);

function rowsNote({ rows, gone }) {
  const tentative = rows.filter((row) => row.tentative).length;
  return [
    rows.length > MAX_ROWS ? `The first ${MAX_ROWS} of ${count(rows.length, 'row')}` : count(rows.length, 'row'),
    tentative > 0 && `${tentative} only tentative`,
    gone > 0 && `${count(gone, 'committed row')} would change or go`,
  ].filter(Boolean).join(' · ');
}

function create(session) {
  const { api, shell } = session;
  const running = new Action(shell);
  // The draft outlives the session, so that one query can be tried on each device.
  const draft = (shell.drafts[`sql ${session.cluster}`] ??= { text: '', live: null, level: 'tentative', runs: 0 });
  let tables = null;
  let result = null;
  let returned = null;

  async function load() {
    const listing = await read(session, TABLES, 'tentative');
    if (listing.error) throw new Error(listing.error);
    tables = listing.rows;
    result = draft.live && await read(session, draft.live, draft.level);
    await running.follow();
  }

  const run = (priority) => running.run(async () => {
    const sql = draft.text;
    returned = null;
    draft.runs++;
    if (!sql.trim()) return null;
    if (isSelect(sql) || (await api.post('/db/classify', [sql])).read_only[0]) {
      draft.live = sql;
      return null;
    }
    const answer = await api.post(`/db/execute?exact&queue&wait&priority=${priority}`, [sql]);
    const last = answer.results?.at(-1);
    if (last?.values && !answer.txn?.error) {
      returned = { columns: last.columns, rows: last.values.map((values) => ({ values, tentative: answer.txn.state === 'pending' })) };
    }
    return running.wrote(api, answer);
  });

  function browse(name) {
    draft.text = draft.live = `SELECT * FROM "${name.replaceAll('"', '""')}" LIMIT 100`;
    shell.refresh();
  }

  function onkeydown(e) {
    if (e.key !== 'Enter' || !(e.ctrlKey || e.metaKey)) return;
    e.preventDefault();
    e.target.form.requestSubmit();
  }

  const editor = () => card('Query or write', 'Ctrl+Enter runs it', form(({ priority }) => run(priority),
    h('textarea', {
      name: 'sql', 'aria-label': 'SQL', rows: 4, spellcheck: 'false', autocapitalize: 'none', value: draft.text,
      placeholder: tables?.length ? 'SELECT …' : 'CREATE TABLE stock(item TEXT PRIMARY KEY, qty CHECK(qty >= 0))',
      oninput: (e) => (draft.text = e.target.value), onkeydown,
    }),
    h('div.row', h('button.primary', running.button(), 'Run'),
      h('label.chooser', h('span.muted', 'Priority of a write'), h('select', { name: 'priority' }, options(PRIORITIES))))),
  running.result, returned && grid(returned));

  function results() {
    const levels = segments('Level', LEVELS, draft.level, (level) => ((draft.level = level), shell.refresh()));
    if (!result) return card('Live results', levels, empty('No query yet', 'Choose a table or run a query. Its rows then follow the data.'));
    return card('Live results', levels, h('code.brief.muted', draft.live),
      result.error ? notice('bad', result.error) : [grid(result), h('p.small.muted', rowsNote(result))]);
  }

  const sidebar = () => card('Tables', null, tables?.length === 0 ? h('p.muted', 'None yet.') : h('ul.tables', tables?.map(({ values: [name], tentative }) =>
    h('li', { key: name }, h('button.quiet', { onclick: () => browse(name) }, name, tentative && pill('wait', 'tentative'))))));

  return {
    load: session.whenChanged(load, () => `${draft.runs} ${draft.level} ${draft.live}`),
    render: () => h('div.sidebar', sidebar(), h('div.stack', editor(), results())),
  };
}

export default { id: 'sql', title: 'SQL', create };
