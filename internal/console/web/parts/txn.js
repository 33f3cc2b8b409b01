import { h } from '../lib/dom.js';
import { ago, clip, count, literal } from '../lib/format.js';
import { pill } from './widgets.js';

const MAX_STATEMENTS = 20;
const MAX_ARGUMENTS = 50;
const TONES = { pending: 'wait', committed: 'good', rejected: 'bad', partial: 'bad' };

function statement(s) {
  const [sql, ...args] = [s].flat();
  const shown = args.slice(0, MAX_ARGUMENTS).map(literal).join(', ') + (args.length > MAX_ARGUMENTS ? ', …' : '');
  return [clip(sql.trim()), args.length > 0 && h('span.args', `  ← ${shown}`)];
}

// summary is a transaction in two lines, and a third for why it was rejected.
export function summary(txn) {
  const first = txn.statements?.[0];
  return [
    h('span.txn-head',
      pill(TONES[txn.state], txn.state),
      txn.priority > 0 && pill('info', `priority ${txn.priority}`),
      h('span.who', h('bdi', txn.origin), h('span.muted', ` · ${txn.id}`)),
      h('span.when', txn.round > 0 && `round ${txn.round} · `, h('time', { datetime: txn.time, title: new Date(txn.time).toLocaleString() }, ago(txn.time)))),
    first ? h('code.brief', statement(first)) : h('span.brief.muted', txn.note),
    txn.error && h('span.reason', txn.error),
  ];
}

export function statements({ statements: all = [] }) {
  return [
    all.slice(0, MAX_STATEMENTS).map((s) => h('pre', statement(s))),
    all.length > MAX_STATEMENTS && h('p.muted', `And ${count(all.length - MAX_STATEMENTS, 'more statement')}; “canvass txn show” prints them all.`),
  ];
}
