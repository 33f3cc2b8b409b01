import { h } from '../lib/dom.js';
import { ago, count, span } from '../lib/format.js';
import { initials, legend, map, pairs } from '../parts/map.js';
import { card, pill, stat, table } from '../parts/widgets.js';

const MAX_ON_MAP = 10;
const NOTABLE_SKEW_S = 5;

function contact(m) {
  if (m.self) return 'this device';
  if (m.reachable) return 'in reach';
  return m.last_contact ? `seen ${ago(m.last_contact)}` : 'out of reach';
}

function figures(s) {
  const margin = s.can_lose > 0 ? 'before writes must queue' : 'one more loss, and writes queue';
  return h('div.stats',
    stat('Voters in reach', `${s.voters_in_reach} of ${s.voters}`, `a majority is ${Math.floor(s.voters / 2) + 1}`),
    stat('Can still lose', s.majority ? count(s.can_lose, 'voter') : '—', s.majority ? margin : 'no majority, so writes queue'),
    stat('Light server', h('bdi', s.light_server || 'Electing…'), 'looks after the roster'),
    stat('Last round', s.round.toLocaleString('en'), `digest ${s.digest.slice(0, 8)}`));
}

function drawing(s) {
  const weight = (m) => 8 * m.self + 4 * m.voter + 2 * (m.name === s.light_server) + m.reachable;
  const members = [...s.members].sort((a, b) => weight(b) - weight(a)).slice(0, MAX_ON_MAP).sort((a, b) => a.number - b.number);
  const lists = (a, b) => a.reachable && a.links?.includes(b.name);
  const devices = members.map((m) => ({
    name: m.name, glyph: initials(m.name), caption: contact(m), star: m.name === s.light_server,
    label: `${m.name}, ${m.voter ? 'voter' : 'not a voter'}, ${contact(m)}`,
    class: [m.voter && 'voter', m.self && 'self', !m.reachable && 'away'].filter(Boolean).join(' '),
  }));
  const links = pairs(members).filter(([a, b]) => lists(a, b) && lists(b, a))
    .map(([a, b]) => ({ a: a.name, b: b.name, label: `${a.name} is linked with ${b.name}` }));
  return card('Map', members.length < s.members.length ? `${members.length} of ${s.members.length} members` : 'As this device sees it',
    map(devices, links), legend({ voter: 'Voter', member: 'Other member', away: 'Out of reach', star: 'Light server' }));
}

function roster(s) {
  return card('Members', count(s.members.length, 'member'), table(['Name', 'Role', 'Contact', 'Round'], s.members.map((m) =>
    h('tr', { key: m.number },
      h('td', h('bdi.strong', m.name), m.name === s.light_server && h('span.gold', { title: 'Light server' }, ' ★'), h('div.small.muted', m.addrs?.[0])),
      h('td', m.voter ? 'Voter' : 'Member', h('div.small.muted', m.role)),
      h('td', pill(m.reachable ? 'good' : '', contact(m)),
        Math.abs(m.clock_skew_s) >= NOTABLE_SKEW_S && h('div.small.muted', `clock ${span(Math.abs(m.clock_skew_s))} ${m.clock_skew_s > 0 ? 'ahead' : 'behind'}`)),
      h('td', m.round.toLocaleString('en'))))));
}

export default {
  id: 'cluster',
  title: 'Cluster',
  create: (session) => ({
    render: () => [figures(session.status), h('div.columns', drawing(session.status), roster(session.status))],
  }),
};
