import { h } from '../lib/dom.js';
import { Action } from '../parts/action.js';
import { statements, summary } from '../parts/txn.js';
import { decision } from '../parts/votes.js';
import { card, empty, notice, segments } from '../parts/widgets.js';

const PAGE = 25;
const STATES = { '': 'All', pending: 'Pending', committed: 'Committed', rejected: 'Rejected', partial: 'Partial' };

function create(session) {
  const { api, shell } = session;
  const retry = new Action(shell);
  let filter = { state: '', own: false };
  // trail holds the pages that lead to this one, for going back.
  let trail = [];
  let page = null;
  let open = null;
  let detail = null;
  let retried = null;
  // successors maps a transaction to its retry, so that a second press cannot make a sale twice.
  const successors = (shell.drafts[`retried ${session.cluster}`] ??= new Map());

  function query() {
    const params = { state: filter.state, origin: filter.own && session.status.name, page: trail.at(-1) };
    return `/txns?exact&newest&limit=${PAGE}&${new URLSearchParams(Object.entries(params).filter(([, v]) => v))}`;
  }

  async function load() {
    page = await api.get(query());
    detail = page.txns.some((txn) => txn.id === open) ? await api.get(`/txns/${open}?exact`) : null;
    await retry.follow();
  }

  const change = (apply) => (...args) => (apply(...args), shell.draw(), shell.refresh());
  const narrow = change((by) => ([filter, trail] = [{ ...filter, ...by }, []]));
  const toggle = change((id) => (open = open === id ? null : id));

  function again(id) {
    if (!retry.busy) retried = id;
    retry.run(async () => {
      const answer = await api.post(`/txns/${id}/retry`);
      if (answer.txn?.id) successors.set(id, answer.txn.id);
      return retry.wrote(api, answer);
    });
  }

  const retryRow = ({ id }) => (successors.has(id)
    ? h('p.small.muted', `Retried as transaction ${successors.get(id)}.`)
    : h('div.row', h('button', retry.button(() => again(id)), 'Retry as a new transaction')));

  function body(txn) {
    const full = detail?.id === txn.id ? detail : txn;
    return h('div.txn-body',
      statements(txn),
      txn.state === 'pending' && notice('wait', `Waiting for: ${session.status.waiting ?? 'its outcome'}.`),
      full.changed && txn.state === 'committed' && notice('wait', 'It committed, but its results differ from the tentative ones.'),
      full.repeats && notice('info', `It repeats ${full.repeats}, which ran in its place.`),
      full.decision && decision(session.status, full.decision),
      txn.error && txn.statements?.length > 0 && retryRow(txn),
      retried === txn.id && retry.result);
  }

  function list() {
    if (!page) return empty('Loading…');
    if (page.txns.length === 0) return empty(`No ${filter.state} transactions`, 'They appear here as this device hears of them.');
    return h('ul.txns', page.txns.map((txn) => h('li', { key: txn.id, class: txn.state },
      h('button.txn', { 'aria-expanded': String(open === txn.id), onclick: () => toggle(txn.id) }, summary(txn)),
      open === txn.id && body(txn))));
  }

  const render = () => card('Transactions',
    [h('label.check', h('input', { type: 'checkbox', checked: filter.own, onchange: (e) => narrow({ own: e.target.checked }) }), 'Written here'),
      segments('State', STATES, filter.state, (state) => narrow({ state }))],
    list(),
    (trail.length > 0 || page?.next) && h('div.row',
      h('button', { disabled: trail.length === 0, onclick: change(() => trail.pop()) }, 'Newer'),
      h('button', { disabled: !page?.next, onclick: change(() => trail.at(-1) === page.next || trail.push(page.next)) }, 'Older')));

  return { load: session.whenChanged(load, () => `${query()} ${open}`), render };
}

export default { id: 'transactions', title: 'Transactions', create };
