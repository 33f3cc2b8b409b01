import { h } from '../lib/dom.js';
import { count, span } from '../lib/format.js';
import { Action } from '../parts/action.js';
import { card, empty, field, form, notice, options, pill, table } from '../parts/widgets.js';

const WAIT = '20s';
const TTLS = { '30s': '30 seconds', '5m': '5 minutes', '1h': '1 hour' };

function create(session) {
  const { api, shell } = session;
  const asking = new Action(shell);
  const releasing = new Action(shell);
  let locks = null;

  const acquire = ({ items, priority, ttl }) => asking.run(async () => {
    const names = items.split(',').map((item) => item.trim()).filter(Boolean);
    const lock = await api.post(`/locks?timeout=${WAIT}`, { items: names, priority: Number(priority), ttl });
    return notice('good', `Granted, with token ${lock.token}.`);
  });

  const release = (token) => releasing.run(async () => {
    const answer = await api.delete(`/locks/${token}`);
    return answer.txn ? releasing.wrote(api, answer) : null;
  });

  const row = (lock) => h('tr', { key: lock.txn },
    h('td', h('div.row', lock.items.map((item) => h('code.chip', item))),
      h('div.small.muted', h('bdi', lock.member), lock.owner && [', for ', h('bdi', lock.owner)])),
    h('td', lock.token ? pill('good', `held, token ${lock.token}`) : pill('wait', 'waiting'),
      h('div.small.muted', `priority ${lock.priority}, lasts ${span(lock.ttl_s)}`)),
    h('td', lock.token > 0 && h('button', releasing.button(() => release(lock.token)), 'Release')));

  const list = () => card('Locks', locks?.length > 0 && `${count(locks.length, 'request')}, in order of service`,
    locks?.length ? table(['Items', 'State', h('span.unseen', 'Release')], locks.map(row))
      : empty(locks ? 'No lock is held or asked for' : 'Loading…', 'A lock reserves named items, such as a gate, for one holder at a time.'),
    releasing.result);

  const request = () => card('Take a lock', null,
    form(acquire,
      field('Items, separated by commas', h('input', { name: 'items', required: true, autocapitalize: 'none', placeholder: 'gate/A1, tug/T2' })),
      h('div.pair',
        field('Priority', h('select', { name: 'priority' }, options([...'0123456789']))),
        field('Lasts', h('select', { name: 'ttl' }, Object.entries(TTLS).map(([value, text]) => h('option', { value }, text))))),
      h('div.row', h('button.primary', asking.button(), asking.busy ? 'Waiting…' : 'Acquire'))),
    asking.result ?? (!session.status.majority && notice('info', 'A lock needs a majority of voters in reach.')));

  return {
    load: session.whenChanged(async () => {
      ({ locks } = await api.get('/locks'));
      await releasing.follow();
    }),
    render: () => h('div.columns.wide-first', list(), request()),
  };
}

export default { id: 'locks', title: 'Locks', create };
