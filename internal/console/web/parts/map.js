// Draws devices on a ring, with the links between them.
import { h } from '../lib/dom.js';
import { clip } from '../lib/format.js';

const [WIDTH, HEIGHT, RADIUS] = [420, 340, 21];

// pressable makes part of a drawing work as a button, by pointer and by keyboard.
function pressable(label, press) {
  if (!press) return { role: 'img', 'aria-label': label };
  const onkeydown = (e) => {
    if (e.key !== 'Enter' && e.key !== ' ') return;
    e.preventDefault();
    press();
  };
  return { role: 'button', tabindex: 0, 'aria-label': label, onclick: press, onkeydown };
}

function place(i, total) {
  if (total === 1) return { x: WIDTH / 2, y: HEIGHT / 2 - 10 };
  const angle = (2 * Math.PI * i) / total - (total === 2 ? Math.PI : Math.PI / 2);
  return { x: WIDTH / 2 + 150 * Math.cos(angle), y: HEIGHT / 2 + 4 + 112 * Math.sin(angle) };
}

function drawDevice(d, { x, y }) {
  // Labels go on the outside of the ring, clear of the links.
  const [nameY, captionY] = y < HEIGHT / 2 - 10 ? [-RADIUS - 26, -RADIUS - 10] : [RADIUS + 21, RADIUS + 37];
  return h('g.device', { key: `device ${d.name}`, class: d.class, transform: `translate(${x} ${y})`, ...pressable(d.label, d.press) },
    h('title', d.label),
    h('circle.halo', { r: RADIUS + 5 }),
    h('circle.body', { r: RADIUS }),
    h('text.glyph', { y: 5 }, d.glyph),
    d.star && h('g.star', { transform: `translate(${RADIUS - 3} ${4 - RADIUS})` }, h('circle', { r: 9.5 }), h('text', { y: 4 }, '★')),
    h('text.name', { y: nameY }, clip(d.name, 14)),
    h('text.caption', { y: captionY }, d.caption));
}

function drawLink(l, from, to) {
  // A polygon, unlike a level line, has an area for the pointer and for assistive tools.
  const scale = 9 / Math.hypot(to.x - from.x, to.y - from.y);
  const [dx, dy] = [(from.y - to.y) * scale, (to.x - from.x) * scale];
  const points = [from.x + dx, from.y + dy, to.x + dx, to.y + dy, to.x - dx, to.y - dy, from.x - dx, from.y - dy].join(' ');
  return h('g.edge', { key: JSON.stringify([l.a, l.b]), class: l.class, ...pressable(l.label, l.press) },
    h('title', l.label), h('polygon', { points }), h('line', { x1: from.x, y1: from.y, x2: to.x, y2: to.y }));
}

// map takes devices {name, label, glyph, caption, star, class, press} and links {a, b, label, class, press}.
export function map(devices, links) {
  const at = new Map(devices.map((d, i) => [d.name, place(i, devices.length)]));
  return h('svg.map', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'group', 'aria-label': 'Map of devices and links' },
    links.map((l) => drawLink(l, at.get(l.a), at.get(l.b))),
    devices.map((d) => drawDevice(d, at.get(d.name))));
}

export const pairs = (items) => items.flatMap((a, i) => items.slice(i + 1).map((b) => [a, b]));

// initials gives "GA" for gate-a, and "O" for office.
export const initials = (name) => (name.match(/\p{L}+|\p{N}+/gu) ?? []).slice(0, 2).map((word) => [...word][0].toUpperCase()).join('');

// legend takes the class of each swatch, and its meaning.
export const legend = (entries) =>
  h('ul.legend', Object.entries(entries).map(([kind, text]) => h('li', h('span.swatch', { class: kind }), text)));
