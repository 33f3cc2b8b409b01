import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { Action } from '../parts/action.js';
import { card, field, form, notice, options } from '../parts/widgets.js';

const KEEP_URL_MS = 60_000;

const contents = (c) =>
  `${count(c.txns, 'transaction')}, ${count(c.rounds, 'decided round')} and ${c.votes_and_acks} votes and acks${c.snapshot ? ', with a snapshot' : ''}`;

function save(blob, name) {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_URL_MS);
}

function create(session) {
  const { api, shell } = session;
  const [writing, taking] = [new Action(shell), new Action(shell)];

  const carryOut = ({ member }) => writing.run(async () => {
    const response = await api.send('GET', member ? `/carry?for=${encodeURIComponent(member)}` : '/carry');
    const name = `${session.cluster}-from-${session.status.name}.carry`;
    save(await response.blob(), name);
    return notice('good', `Downloaded ${name}. It holds ${contents(JSON.parse(response.headers.get('Canvass-Carried')))}.`);
  });

  const carryIn = ({ file }) => taking.run(async () => {
    const c = await api.post('/carry', file);
    return notice('good', `From ${c.from}: ${contents(c)}. New here: ${count(c.new_txns, 'transaction')} and ${count(c.new_rounds, 'round')}.`);
  });

  const render = () => h('div.columns',
    card('Carry a file out', null,
      h('p.muted', 'A meeting by file, for sites with no link between them. It holds the transactions and votes that the other side may lack, and only members can read it.'),
      form(carryOut,
        field('For', h('select', { name: 'member' }, h('option', { value: '' }, 'Any member'),
          options(session.status.members.filter((m) => !m.self).map((m) => m.name)))),
        h('div.row', h('button.primary', writing.button(), writing.busy ? 'Writing…' : 'Download'))),
      writing.result),
    card('Take a file in', null,
      h('p.muted', 'Taking a file in twice, or out of order, does no harm. Afterwards carry one back, so that this device’s votes travel too.'),
      form(carryIn,
        field('File', h('input', { type: 'file', name: 'file', required: true })),
        h('div.row', h('button.primary', taking.button(), taking.busy ? 'Reading…' : 'Take it in'))),
      taking.result));

  return { render };
}

export default { id: 'carry', title: 'Carry', create };
