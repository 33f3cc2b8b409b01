import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';

export const card = (title, aside, ...body) =>
  h('section.card', h('div.card-head', h('h2', title), aside && h('div.aside', aside)), ...body);

export const empty = (title, hint) => h('div.empty', h('strong', title), hint && h('p', hint));

// pill shows a state in words. Its tone (good, wait, bad or info) only adds colour.
export const pill = (tone, text) => h('span.pill', { class: tone }, text);

export const stat = (label, figure, hint) =>
  h('div.stat', h('div.label', label), h('div.figure', figure), h('div.hint', hint));

export const field = (label, control) => h('label.field', h('span', label), control);

export const options = (names) => names.map((name) => h('option', { key: name, value: name }, name));

export const chooser = (label, names, current, choose) =>
  h('label.chooser', h('span.muted', label),
    h('select', { name: label.toLowerCase(), value: current, onchange: (e) => choose(e.target.value) }, options(names)));

// segments is a row of buttons, of which one is pressed. choices maps values to labels.
export const segments = (label, choices, current, choose) =>
  h('div.segments', { role: 'group', 'aria-label': label }, Object.entries(choices).map(([choice, text]) =>
    h('button', { type: 'button', 'aria-pressed': String(choice === current), onclick: () => choose(choice) }, text)));

export const table = (headings, rows) =>
  h('div.scroll', { tabindex: 0 }, h('table', h('thead', h('tr', headings.map((t) => h('th', { scope: 'col' }, t)))), h('tbody', rows)));

export const form = (submit, ...children) =>
  h('form', { onsubmit: (e) => (e.preventDefault(), submit(Object.fromEntries(new FormData(e.target)))) }, ...children);

export const notice = (tone, ...children) => h('p.notice', { class: tone, role: tone === 'bad' ? 'alert' : 'status' }, ...children);

export function failure(error, shell) {
  if (error.kind !== 'unauthorized') return notice('bad', sentence(error.message));
  return notice('bad', `Not allowed: ${error.message}. `, h('button.link', { type: 'button', onclick: shell.signIn }, 'Sign in as someone else'));
}

// outcome says what became of a write, given the node's answer.
export function outcome({ txn, error }) {
  if (!txn) return notice('bad', `Not stored, since it fails on this device already: ${error}`);
  switch (txn.state) {
    case 'committed':
      return notice('good', `Transaction ${txn.id} committed in round ${txn.round}.`);
    case 'pending':
      return notice('wait', `Transaction ${txn.id} is stored here and pending. It may yet be rejected; do not send it again.`);
    default:
      return notice('bad', `Transaction ${txn.id} was ${txn.state === 'partial' ? 'partly ' : ''}rejected: ${txn.error}`);
  }
}
