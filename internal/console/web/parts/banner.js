// The line at the top of every view: is my work safe, and what is it waiting for?
import { h } from '../lib/dom.js';
import { age, ago, clip, count, sentence } from '../lib/format.js';

// On a good network there is always something pending under load, for an instant.
const STALLED_S = 2;

function whose({ pending, pending_own: own }) {
  if (own === 0) return 'written elsewhere';
  return own === pending ? 'written here' : `${own.toLocaleString('en')} of them written here`;
}

function verdict(status, problem, seenAt) {
  if (problem) {
    const shown = seenAt ? ` What you see is from ${seenAt.toLocaleTimeString()}.` : '';
    return ['bad', 'This device cannot be reached', `${sentence(problem.message)} Work that it had stored stays on its disk.${shown} Trying again…`];
  }
  if (status.fault) return ['bad', 'This device is not taking work', sentence(status.fault)];
  const reach = `${status.voters_in_reach} of ${count(status.voters, 'voter')} in reach`;
  const needs = status.waiting ? ` Waiting for: ${status.waiting}.` : '';
  if (status.pending > 0 && (!status.majority || status.pending_age_s >= STALLED_S)) {
    return ['wait', `${count(status.pending, 'transaction')} pending, ${whose(status)}`,
      `Stored on this device, but not final.${needs}`, `${reach} · oldest ${age(status.pending_age_s)}`];
  }
  if (status.pending > 0) return ['good', 'Committing', `${count(status.pending, 'transaction')} being voted on.`, reach];
  if (!status.majority) {
    return ['info', 'Cut off, with nothing pending', `New writes are stored here, and decided after meeting other voters.${needs}`, reach];
  }
  return ['good', 'Nothing is pending', 'All that this device holds is decided.', reach];
}

export function banner(status, problem, seenAt) {
  if (!status && !problem) return null;
  const [tone, title, detail, aside] = verdict(status, problem, seenAt);
  return h('div.banner', { class: tone },
    h('span.mark', { 'aria-hidden': 'true' }, { good: '✓', wait: '…', info: 'i', bad: '!' }[tone]),
    h('div.words', h('strong', { role: 'status' }, title), h('p', detail)),
    aside && h('span.aside', aside));
}

// rejection tells of a write made here that lost, until the visitor dismisses it:
// "nothing is pending" must not be taken to mean that everything committed.
export function rejection({ status, rejection: txn, shell }) {
  if (!txn) return null;
  const key = `canvass.dismissed ${status.cluster_id} ${status.name}`;
  if (localStorage.getItem(key) === txn.id) return null;
  return h('div.notice.bad.row', { role: 'alert' },
    h('span', h('strong', 'A write made here was rejected. '), `Transaction ${txn.id}, written ${ago(txn.time)}: ${clip(txn.error, 200)}`),
    h('button.link.push', { onclick: () => (localStorage.setItem(key, txn.id), shell.draw()) }, 'Dismiss'));
}
