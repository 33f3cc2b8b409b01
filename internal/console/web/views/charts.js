import { h } from '../lib/dom.js';
import { count, span } from '../lib/format.js';
import { card, empty, stat } from '../parts/widgets.js';

const [WIDTH, HEIGHT] = [440, 190];
const PLOT = { left: 62, right: WIDTH - 10, top: 12, bottom: HEIGHT - 24 };
const WINDOWS_S = [60, 120, 300];

// ceiling is the least of 2, 4, 10, 20, 40... times a power of ten that holds most. Its half is round too.
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return [1, 2, 4, 10].map((n) => n * power).find((n) => n >= most);
}

// frame draws the axes, and gives marks a function from a value to its height.
function frame(label, top, spell, ticks, marks) {
  const y = (v) => PLOT.bottom - (v / top) * (PLOT.bottom - PLOT.top);
  return h('svg.chart', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': label },
    [0, top / 2, top].map((v) => h('g',
      h('line.rule', { x1: PLOT.left, x2: PLOT.right, y1: y(v), y2: y(v) }),
      h('text', { x: PLOT.left - 8, y: y(v) + 4, 'text-anchor': 'end' }, v ? spell(v) : 0))),
    ticks.map(({ x, text, anchor }) => h('text', { x, y: HEIGHT - 6, 'text-anchor': anchor ?? 'middle' }, text)),
    marks(y));
}

function timeline(samples) {
  const end = samples.at(-1).time;
  const seconds = WINDOWS_S.find((s) => s * 1000 >= end - samples[0].time) ?? WINDOWS_S.at(-1);
  return {
    shown: samples.filter((s) => end - s.time <= seconds * 1000),
    x: (s) => PLOT.right - ((end - s.time) / 1000 / seconds) * (PLOT.right - PLOT.left),
    ticks: [{ x: PLOT.left, text: `${span(seconds)} ago`, anchor: 'start' }, { x: PLOT.right, text: 'now', anchor: 'end' }],
  };
}

function backlog({ shown, x, ticks }) {
  const most = Math.max(...shown.map((s) => s.pending));
  return frame(`Pending transactions over time, at most ${most}`, ceiling(Math.max(4, most)), (v) => v.toLocaleString('en'), ticks, (y) => {
    const line = shown.map((s) => `${x(s)},${y(s.pending)}`).join(' ');
    return [
      h('polygon.area', { points: `${x(shown[0])},${y(0)} ${line} ${PLOT.right},${y(0)}` }),
      h('polyline.line', { points: line }),
      h('circle.dot', { cx: PLOT.right, cy: y(shown.at(-1).pending), r: 3 }),
    ];
  });
}

function delays({ shown, x, ticks }) {
  const points = shown.filter((s) => s.delay !== null);
  if (points.length === 0) return empty('No recent writes', 'Each dot will be the mean wait of this device’s writes.');
  const most = Math.max(...points.map((s) => s.delay));
  return frame(`Commit delay over time, at most ${span(most)}`, ceiling(Math.max(0.002, most)), span, ticks, (y) =>
    points.map((s) => h('g', h('title', span(s.delay)),
      h('line.stem', { x1: x(s), x2: x(s), y1: y(0), y2: y(s.delay) }), h('circle.dot', { cx: x(s), cy: y(s.delay), r: 3 }))));
}

function histogram({ count: total, bounds_s: bounds, buckets }) {
  if (!total) return empty('No writes yet');
  const all = [...buckets, total].map((n, i) => ({
    n: n - (buckets[i - 1] ?? 0), text: i < bounds.length ? `≤ ${span(bounds[i])}` : `> ${span(bounds.at(-1))}`,
  }));
  const most = Math.max(...all.map((b) => b.n));
  return h('div.histogram', all.filter((b) => b.n > 0).map((b) => [
    h('span.muted', b.text), h('progress', { max: most, value: b.n, 'aria-label': b.text }), h('span', b.n.toLocaleString('en')),
  ]));
}

function render({ stats, samples }) {
  if (!stats) return empty('Loading…');
  const time = timeline(samples);
  const delay = stats.commit_delay;
  return [
    h('div.stats',
      stat('Committed', stats.committed.toLocaleString('en'), 'since this device started'),
      stat('Rejected', stats.rejected.toLocaleString('en'), `and ${stats.partial} in part`),
      stat('Rounds', stats.rounds.toLocaleString('en'), `in ${count(stats.ballots, 'ballot')}`),
      stat('Mean delay', delay.count ? span(delay.sum_s / delay.count) : '—', `of ${count(delay.count, 'write')} made here`)),
    h('div.columns', card('Backlog', 'Pending transactions', backlog(time)), card('Commit delay', 'From storing a write to its outcome', delays(time))),
    card('Spread of delays', 'Writes made here since this device started', histogram(delay)),
  ];
}

export default { id: 'charts', title: 'Charts', create: (session) => ({ render: () => render(session) }) };
