// The flights and the latest transactions, as the viewed device has them.
import { Api } from '/console/lib/api.js';
import { h } from '/console/lib/dom.js';
import { read } from '/console/parts/results.js';
import { summary } from '/console/parts/txn.js';
import { card, empty, options, pill, table } from '/console/parts/widgets.js';
import { viewed, world } from './world.js';

const RECENT = 3;

let board = null;

export async function loadBoard() {
  const device = world.devices.find((d) => d.name === viewed());
  const version = `${device.name} ${device.status.round} ${device.status.pending}`;
  if (version === board?.version) return;
  if (!device.on) {
    board = null;
    return;
  }
  const session = { api: new Api(`/demo/devices/${device.name}`), status: device.status };
  const names = async (from) => (await read(session, `SELECT name FROM ${from} ORDER BY name`, 'none')).rows?.map((row) => row.values[0]) ?? [];
  const [flights, gate, tug, { txns }] = await Promise.all([
    read(session, 'SELECT code, origin, due, gate, tug FROM flights ORDER BY due LIMIT 20', 'tentative'),
    names('gates'), names('tugs'), session.api.get('/txns?exact&newest&limit=20'),
  ]);
  const writes = txns.filter((txn) => txn.statements?.length).slice(0, RECENT);
  board = { version, device: device.name, api: session.api, flights, choices: { gate, tug }, writes };
}

// picker assigns a flight's gate or tug, by an ordinary write to the viewed device.
function picker(action, code, column, current) {
  const { api } = board;
  const assign = (choice) => action.run(async () =>
    action.wrote(api, await api.post('/db/execute?queue&wait', [[`UPDATE flights SET ${column} = ? WHERE code = ?`, choice || null, code]])));
  return h('select', { 'aria-label': `${column} of ${code}`, value: current ?? '', onchange: (e) => assign(e.target.value) },
    h('option', { value: '' }, '—'), options(board.choices[column]));
}

export function flights(action) {
  if (!board) return card('Flights', null, empty(`${viewed()} is switched off`, 'Switch it on, or choose another device on the map.'));
  if (board.flights.error) return card('Flights', null, empty('The flights cannot be read', board.flights.error));
  return card(`Flights, as ${board.device} has them`, 'A gate or a tug takes one flight',
    h('div.flights', table(['Flight', 'Gate', 'Tug', h('span.unseen', 'State')], board.flights.rows.map(({ values: [code, origin, due, gate, tug], tentative }) =>
      h('tr', { key: code, class: tentative && 'tentative' },
        h('td', h('span.strong', code), ' ', h('span.muted.from', `${due} from ${origin}`)),
        h('td', picker(action, code, 'gate', gate)),
        h('td', picker(action, code, 'tug', tug)),
        h('td', tentative && pill('wait', 'tentative')))))),
    action.result);
}

export const recent = () => board && card('Latest writes', h('a', { href: '#transactions' }, 'See all'),
  h('ul.txns', board.writes.map((txn) => h('li', { key: txn.id, class: txn.state }, h('div.txn', summary(txn))))));
