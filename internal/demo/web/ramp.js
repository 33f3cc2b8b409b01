// The Ramp tab: all five devices at once, and the controls that only the demo has.
import { h } from '/console/lib/dom.js';
import { Action } from '/console/parts/action.js';
import { initials, legend, map, pairs } from '/console/parts/map.js';
import { colour, markOf } from '/console/parts/votes.js';
import { card, notice } from '/console/parts/widgets.js';
import { flights, recent } from './board.js';
import { demo, view, viewed, world } from './world.js';

const WELCOME = 'These are five real nodes. Start with “One gate, two flights”, or cut some links and assign a gate yourself.';

// The controls, and the writes from the board. They need the shell, so the first render makes them.
let scene, write;

function play(control, order = {}) {
  scene.run(async () => notice('info', (await demo.post(`/${control}`, order)).note));
}

const button = (text, control, order) => h('button', scene.button(() => play(control, order)), text);

function device({ name, on, status }, shell) {
  const vote = on && markOf(status.open_round.ballots.at(-1)?.votes ?? {}, name);
  let caption = on ? `round ${status.round}` : 'switched off';
  if (vote) caption = `votes for ${vote}`;
  else if (status.pending) caption = `${status.pending} pending`;
  return {
    name, caption, glyph: initials(name), star: status.light_server === name, label: `View ${name}: ${caption}`,
    class: [on ? 'voter' : 'away', name === viewed() && 'self', vote && colour(status, vote)].filter(Boolean).join(' '),
    press: () => view(name, shell),
  };
}

function link([a, b]) {
  const inRange = a.in_range.includes(b.name);
  const live = a.on && b.on && a.status.members.find((m) => m.self)?.links?.includes(b.name);
  return {
    a: a.name, b: b.name, label: `${inRange ? 'Cut' : 'Restore'} the link between ${a.name} and ${b.name}`,
    class: inRange ? !live && 'idle' : 'cut',
    press: () => play('link', { device: a.name, peer: b.name, on: !inRange }),
  };
}

const power = (d) => h('button.switch', { key: d.name, role: 'switch', 'aria-checked': String(d.on), ...scene.button(() => play('power', { device: d.name, on: !d.on })) }, d.name);

const ramp = (shell) => card('The ramp', 'Press a link to cut it, or a device to view it',
  map(world.devices.map((d) => device(d, shell)), pairs(world.devices).map(link)),
  legend({ linked: 'Linked', cut: 'Cut', star: 'Light server of its group' }),
  h('div.row.power', { role: 'group', 'aria-label': 'Power' }, world.devices.map(power)));

const group = (label, ...buttons) => [h('span.muted', label), h('div.row', { role: 'group', 'aria-label': label }, buttons)];

const controls = () => card('Try it', null,
  h('div.controls',
    group('Stage', button('One gate, two flights', 'clash'), button('Emergency', 'emergency'), button('Kill the light server', 'kill')),
    group('Walk the handheld', button('To the terminal', 'walk', { side: 'terminal' }), button('Out of range', 'walk', { side: 'between' }), button('To the apron', 'walk', { side: 'apron' })),
    group('Links', button('Cut all', 'scatter'), button('Next pair meets', 'meet'), button('Restore everything', 'restore'))),
  scene.result ?? notice('info', scene.busy ? 'One moment…' : WELCOME));

function render(_, shell) {
  scene ??= new Action(shell);
  write ??= new Action(shell);
  return h('div.columns.ramp', h('div.stack', ramp(shell), recent()), h('div.stack', controls(), flights(write)));
}

// follow keeps the outcome of the last write from the board up to date.
const create = () => ({ load: () => write?.follow() });

export default { id: 'ramp', title: 'Ramp', standalone: true, create, render };
