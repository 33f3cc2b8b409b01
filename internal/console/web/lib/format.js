import { Numeral } from './api.js';

const MAX_TEXT = 2000;

export const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? '' : '.');

export const clip = (text, most = MAX_TEXT) => (text.length > most ? `${text.slice(0, most)}…` : text);

export function span(seconds) {
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];
  const [size, unit] = units.find(([s]) => seconds >= s) ?? [0.001, 'ms'];
  const n = seconds / size;
  return `${n < 10 ? Number(n.toFixed(1)) : Math.round(n)} ${unit}`;
}

// age is span for a running clock, which should not flicker with fractions.
export const age = (seconds) => span(Math.max(1, Math.round(seconds)));

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 2 ? 'just now' : `${age(seconds)} ago`;
}

// value spells a value of an "exact" answer, and says what kind it is.
export function value(v) {
  if (v === null) return { kind: 'null', text: 'NULL' };
  if (v instanceof Numeral) return { kind: 'number', text: v.text };
  if (typeof v === 'number') return { kind: 'number', text: String(v) };
  if (typeof v === 'string') return { kind: 'text', text: clip(v) };
  if (!Array.isArray(v)) return { kind: 'text', text: Object.entries(v).map(([name, arg]) => `${name} = ${literal(arg)}`).join(', ') };
  const head = v[1].slice(0, 64);
  const hex = [...atob(head)].map((c) => c.charCodeAt(0).toString(16).padStart(2, '0')).join('');
  return { kind: 'blob', text: `x'${hex}${head === v[1] ? '' : '…'}'` };
}

export const literal = (v) => (typeof v === 'string' ? `'${clip(v, 200).replaceAll("'", "''")}'` : value(v).text);
